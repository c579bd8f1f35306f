"""Reports runs as one HTML page, with no script and nothing to fetch.

The page is built as a tree of elements, so a log's text cannot become markup.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from ..log import pci
from ..log.folded import Stacks, entries
from ..log.ktap import Outcome, Result, Verdict
from ..log.measurements import REPETITION, Curve, number
from ..log.record import Record, own_notes
from . import charts, flame, heat
from .as_text import FLEET_HINT, identity, plain_metrics, soak_rows, tally
from .style import STYLE

# A page that a browser can still open, however many runs a log holds.
MOST_RUNS_IN_FULL = 16
MOST_EARLIER_RUNS = 100
MOST_FLAME_GRAPHS = 8
POLICY = "default-src 'none'; style-src 'unsafe-inline'"

Cell = str | Element


def tag(name: str, *children: Cell, kind: str = "", **attributes: str
        ) -> Element:
    element = Element(name, {"class": kind} if kind else {}, **attributes)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]],
          kinds: Sequence[str]) -> Iterator[Element]:
    """Nothing, if there are no rows. `kinds` has each column's class."""
    body = [tag("tr", *(tag("td", cell, kind=kind)
                        for cell, kind in zip(row, kinds))) for row in rows]
    if body:
        head = tag("tr", *(tag("th", each) for each in headings))
        yield tag("div", tag("table", head, *body), kind="scroll")


def badge(verdict: Verdict) -> Element:
    return tag("span", verdict.name, kind=f"badge {verdict.name.lower()}")


def folded_text(summary: Sequence[Cell], lines: Sequence[str],
                **attributes: str) -> Element:
    return tag("details", tag("summary", *summary),
               tag("pre", "\n".join(lines)), **attributes)


def bars(record: Record) -> Iterator[Element]:
    for bar, answers in record.bars.items():
        yield tag("p", bar, kind="code")
        yield from table([], (
            (each.in_words, tag("b", each.answer, kind=each.answer),
             each.evidence) for each in answers), ["question", "answer", ""])


def failures(record: Record) -> Iterator[Element]:
    for name, notes in record.troubles():
        state = "never ended" if name == record.unfinished else "failed"
        yield folded_text([tag("b", f"{name} {state}", kind="fail")],
                          notes or ["(no notes)"], open="")


def result_row(result: Result) -> Element:
    outcome, notes = result.outcome.value, own_notes(result.notes)
    line = (tag("b", outcome, kind=outcome), result.name,
            tag("span", f" {result.reason}", kind="note"))
    return folded_text(line, notes) if notes else tag("div", *line)


def results(record: Record) -> Iterator[Element]:
    suites = defaultdict(list)
    for result in record.report.results:
        suites[result.name.partition(".")[0]].append(result)
    for name, members in suites.items():
        counts = Counter(each.outcome for each in members)
        summary = tag("summary", tag("b", name.ljust(10, "\xa0")), *(
            tag("span", f" {counts[each]} {each.value}", kind=each.value)
            for each in Outcome if counts[each]))
        yield tag("details", summary,
                  tag("div", *map(result_row, members), kind="tests"))


def soak(record: Record) -> Iterator[Element]:
    return table(["Test", "Rounds", "Failures"], soak_rows(record),
                 ["code", "number", "number"])


def machine(record: Record) -> Iterator[Element]:
    """Each word is a box, so that no line breaks at an option's hyphens."""
    return table([], (
        (key, tag("div", *(tag("span", f"{word} ") for word in text.split())))
        for key, text in identity(record)), ["note", ""])


def pci_rows(record: Record) -> Iterator[Sequence[Cell]]:
    warned = {each.address for each in record.findings}
    for depth, each in pci.walk(record.functions):
        branch = "   " * (depth - 1) + "└─ " if depth else ""
        yield (tag("span", branch + each.address,
                   kind="warning" if each.address in warned else ""),
               each.get("function", "id"), pci.name_of(each), each.link,
               each.bars)


def pci_tree(record: Record) -> Iterator[Element]:
    return table(["Address", "ID", "Device", "Link", "BARs"],
                 pci_rows(record), ["code", "code", "", "", ""])


def warnings(record: Record) -> Iterator[Element]:
    for each in record.findings:
        yield tag("p", tag("b", f"{each.subject} {each.kind}: ",
                           kind="warning"), each.text)


def not_checked(record: Record) -> Iterator[Element]:
    for each in record.gaps:
        yield tag("p", tag("b", f"{each.what}: "), each.why)


def combining(record: Record) -> Iterator[Element]:
    for each in record.combining:
        yield tag("p", f"{each.test}: ", tag(
            "b", each.answer, kind=each.answer), f". {each.evidence}")
    by_test = defaultdict(list)
    for rate in record.rates:
        by_test[rate.test].append((
            rate.sequence, rate.pace, charts.draw_rate(rate),
            f"{rate.percent:.1f}%",
            f"{number(rate.hits)} of {number(rate.attempts)}"))
    for test, rows in by_test.items():
        yield from table(
            ["Sequence", "Pace",
             f"{test}: writes that arrived whole, and the 95% interval"],
            rows, ["code", "", "", "number", "number"])


def figures(curves: Iterable[Curve]) -> Iterator[Element]:
    """An id's last part names a line, and the rest of it the chart."""
    groups: dict[tuple[str, str], list[tuple[str, Curve]]] = defaultdict(list)
    highest: dict[str, float] = defaultdict(float)
    colours: dict[str, str] = {}
    for curve in curves:
        title, _, name = curve.id.rpartition(".")
        groups[curve.test, title].append((name, curve))
        colours.setdefault(name, charts.colour(len(colours)))
        highest[curve.test] = max(
            highest[curve.test], *(y for _, y in curve.points))

    grid = tag("div", kind="charts")
    for (test, title), lines in groups.items():
        if REPETITION.sub("", test) != test:
            title = f"{title}, in {test}"
        legend = tag("div", *(
            tag("span", tag("i", style=f"background:{colours[name]}"), name)
            for name, _ in lines), kind="legend")
        chart = charts.draw_curves(title, lines, colours, highest[test])
        grid.append(tag("figure", tag("figcaption", title), legend, chart))
    if groups:
        yield grid


def throughput(record: Record) -> Iterator[Element]:
    return figures(each for each in record.curves if each.x != "pages")


def heat_cell(cell: heat.Cell | None) -> Element:
    if not cell:
        return tag("td", "not measured", kind="note")
    return tag("td", cell.value, tag("small", cell.comparison),
               kind=f"heat{cell.level}")


def locality(record: Record) -> Iterator[Element]:
    grid = heat.read(record)
    if not grid.rows:
        return
    bars = Counter(column.bar for column in grid.columns)
    yield tag("div", tag(
        "table",
        tag("tr", tag("th"), *(tag("th", bar, kind="bar", colspan=str(count))
                               for bar, count in bars.items())),
        tag("tr", tag("th"), *(tag("th", each.measure, tag("small", each.unit))
                               for each in grid.columns)),
        *(tag("tr", tag("th", row),
              *(heat_cell(each.cell(row)) for each in grid.columns))
          for row in grid.rows)), kind="scroll")
    yield tag("p", *(f"{each}. " for each in grid.groupings), heat.LEGEND,
              kind="note")


def reach(record: Record) -> Iterator[Element]:
    return figures(each for each in record.curves if each.x == "pages")


def metrics(record: Record) -> Iterator[Element]:
    if rows := plain_metrics(record):
        yield tag("div", *(
            tag("p", tag("span", name, kind="code"), f"{value} {unit}")
            for name, value, unit in rows))


def profile(record: Record) -> Iterator[Element]:
    """All the tests together, then the busiest, each on its own."""
    total = Stacks()
    by_test: dict[str, Stacks] = defaultdict(Counter)
    for each in entries(record.report):
        if not each.is_fault:
            total[each.stack] += each.count
            by_test[each.test or "a test"][each.stack] += each.count
    if total:
        yield tag("div", flame.graph(total, "All tests", "samples"),
                  kind="flame")
    if len(by_test) > 1:
        busiest = sorted(by_test.items(), key=lambda each: -each[1].total())
        for test, stacks in busiest[:MOST_FLAME_GRAPHS]:
            yield tag(
                "details", tag("summary", f"{test}: {stacks.total()} samples"),
                flame.graph(stacks, test, "samples"), kind="flame")


def recovered(record: Record) -> Iterator[Element]:
    if lines := record.report.recovered:
        yield folded_text(["These lines are no part of this run"], lines)


SECTIONS = (
    ("Granted BARs", bars), ("Failures", failures), ("Warnings", warnings),
    ("Not checked", not_checked), ("Results", results), ("Soak", soak),
    ("Machine", machine),
    ("PCIe tree", pci_tree), ("Write combining", combining),
    ("Throughput", throughput), ("Nodes and BARs", locality),
    ("TLB reach", reach), ("Profile", profile),
    ("Metrics", metrics), ("Recovered from an earlier run", recovered))


def run_section(record: Record, anchor: str) -> Element:
    parts = [tag("div", tag("h3", heading), *content, kind=build.__name__)
             for heading, build in SECTIONS
             if (content := list(build(record)))]
    return tag("section", tag("h2", record.title),
               tag("p", badge(record.verdict), record.detail),
               tag("div", *parts, kind="parts"), id=anchor)


def overview_row(record: Record, title: Cell) -> Sequence[Cell]:
    return (badge(record.verdict), title,
            record.inventory.get("machine", ""),
            record.report.tally if record.is_conclusive else record.detail)


def document(title: str, body: Element, more_style: str = "",
             policy: str = POLICY) -> str:
    head = tag("head", tag("meta", charset="utf-8"), tag("title", title),
               tag("style", STYLE + more_style))
    SubElement(head, "meta", name="viewport", content="width=device-width")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy"},
               content=policy)
    page = tostring(tag("html", head, body, lang="en"), encoding="unicode",
                    method="html")
    return f"<!DOCTYPE html>\n{page}\n"


def render(records: Iterable[Record]) -> Iterator[str]:
    verdicts = Counter[Verdict]()
    latest = deque[Record]()
    rows: list[Sequence[Cell]] = []
    logs = set()
    for record in records:
        logs.add(record.source)
        verdicts[record.verdict] += 1
        latest.append(record)
        if len(latest) > MOST_RUNS_IN_FULL:
            old = latest.popleft()
            if old.verdict != Verdict.PASSED and len(rows) < MOST_EARLIER_RUNS:
                rows.append(overview_row(old, old.title))

    body = tag("body", tag("h1", "Plumb report"))
    if len(latest) > 1:
        body.append(tag("p", badge(max(verdicts)), tally(verdicts)))
        rows += [overview_row(each, tag("a", each.title, href=f"#run{index}"))
                 for index, each in enumerate(latest)]
        body.extend(list(table([], rows, ["", "", "", "note"])))
    if len(logs) > 1:
        body.append(tag("p", FLEET_HINT, kind="note"))
    if verdicts.total() > len(latest):
        body.append(tag(
            "p", f"The last {len(latest)} runs follow in full. Of the others, "
            f"up to {MOST_EARLIER_RUNS} that did not pass are listed; "
            "`plumb report LOG --run=N` shows run N of that one log.",
            kind="note"))
    body.extend([run_section(each, f"run{index}")
                 for index, each in enumerate(latest)])
    yield document(f"Plumb: {max(verdicts).name}", body)
