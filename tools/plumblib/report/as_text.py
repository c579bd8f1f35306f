"""Reports runs for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..log import pci
from ..log.ktap import Outcome, Verdict
from ..log.measurements import RATE_PARTS, ROUND, label, number
from ..log.record import Record

FLEET_HINT = ("To compare these machines and see the odd ones first, use "
              "`plumb fleet LOG... -o fleet.html`.")


def columns(rows: Iterable[Sequence[str]]) -> list[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def identity(record: Record) -> list[tuple[str, str]]:
    rows = list(record.inventory.items())
    if banner := record.report.banner:
        rows.append(("image", f"Plumb {banner.version}, {banner.build_id}"))
    if record.seed:
        rows.append(("seed", record.seed))
    return rows


def plain_metrics(record: Record) -> list[tuple[str, str, str]]:
    """Those that the table of rates does not show."""
    shown = {(each.test, each.sequence, each.pace, part)
             for each in record.rates for part in RATE_PARTS}
    return [(label(each), number(each.value), each.unit)
            for each in record.metrics
            if (each.test, *each.id.split(".")[1:]) not in shown]


def soak_rows(record: Record) -> list[tuple[str, str, str]]:
    """Each test that ran, its rounds, and those in which it failed."""
    return [(each.name, str(each.soak.rounds), str(each.soak.failures))
            for each in record.report.results
            if each.soak and each.soak.rounds]


def sections(record: Record) -> Iterator[tuple[str, Sequence[str]]]:
    for bar, answers in record.bars.items():
        yield f"BAR {bar}", columns(
            (each.in_words, each.answer, each.evidence) for each in answers)
    yield "Machine", columns(identity(record))
    yield "PCI", columns(
        ("  " * depth + each.address, each.get("function", "id"),
         pci.name_of(each), each.link)
        for depth, each in pci.walk(record.functions))
    yield "Warnings", [
        f"{each.subject} {each.kind}: {each.text}" for each in record.findings]
    yield "Metrics", columns(
        (name, f"{value} {unit}")
        for name, value, unit in plain_metrics(record))
    yield "Writes that arrived whole", columns(
        (each.test, each.sequence, each.pace, f"{each.percent:5.1f}%",
         f"{number(each.hits)} of {number(each.attempts)}")
        for each in record.rates)
    yield "Write combining", [
        f"{each.test}: {each.answer}: {each.evidence}"
        for each in record.combining]
    yield "Soak", columns(
        (name, f"rounds={rounds}", f"failures={failures}")
        for name, rounds, failures in soak_rows(record))
    yield "Skipped", columns(dict.fromkeys(
        (ROUND.sub("", each.name), each.reason)
        for each in record.report.results if each.outcome is Outcome.SKIP))
    yield "Known failures", columns(
        (each.name, each.reason) for each in record.report.results
        if each.outcome is Outcome.KNOWN)
    yield "Not checked", [f"{each.what}: {each.why}" for each in record.gaps]
    # Last, so that they are still on the screen.
    for name, notes in record.troubles():
        state = "Never ended" if name == record.unfinished else "Failed"
        yield f"{state}: {name}", notes or ["(no notes)"]


def tally(verdicts: Counter[Verdict]) -> str:
    return f"{verdicts.total()} runs: " + ", ".join(
        f"{count} {verdict.name.lower()}"
        for verdict, count in sorted(verdicts.items()))


def render(records: Iterable[Record]) -> Iterator[str]:
    verdicts = Counter[Verdict]()
    logs = set()
    for record in records:
        logs.add(record.source)
        gap = "\n" if verdicts else ""
        verdicts[record.verdict] += 1
        yield f"{gap}== {record.title}\n"
        for heading, lines in sections(record):
            if lines:
                yield "\n  ".join([f"\n{heading}", *lines]) + "\n"
        yield f"\n{record.verdict.name} ({record.detail})\n"
    if len(logs) > 1:
        yield f"\n{FLEET_HINT}\n"
    if verdicts.total() > 1:
        yield f"\n{max(verdicts).name} ({tally(verdicts)})\n"
