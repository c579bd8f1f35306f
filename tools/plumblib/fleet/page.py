"""Gives a compared fleet as one page, whose script only sorts and filters."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from ..report.as_html import POLICY, Cell, badge, document, tag
from .machine import FIRMWARE, MACHINE, Machine
from .majority import Split
from .views import MOST_LINES, NO_MAJORITY, brief_departures, headline

HEADINGS = ("Verdict", "Log", "Serial", "Failures and departures", "Machine",
            "Firmware", "CPUs", "RAM, MiB", "Pass", "Fail", "Skip")
STYLE = """
body { max-width: none }
table { width: 100%; margin-top: 8px }
th, td { padding: 4px 12px 4px 6px; border-bottom: 1px solid var(--rule) }
th { position: sticky; top: 0; background: var(--page); white-space: nowrap }
th button { all: unset; cursor: pointer }
th button:focus-visible { outline: auto }
th[aria-sort=ascending] button::after { content: " \\25b2" }
th[aria-sort=descending] button::after { content: " \\25bc" }
td p { margin: 0 }
td.findings { width: 40%; min-width: 20em; overflow-wrap: anywhere }
td.long { max-width: 12vw; overflow: hidden; text-overflow: ellipsis;
  white-space: nowrap }
td.marked { color: var(--odd); font-weight: bold }
tr.odd { background: var(--panel) }
input[type=search] { width: 22em; max-width: 100%; font: inherit }
label { margin: 0 16px }
"""
SCRIPT = """
const body = document.querySelector("tbody"), rows = [...body.rows];
const [words, odd, shown] = ["words", "odd", "shown"].map(
  id => document.getElementById(id));
const texts = rows.map(row => [...row.cells].map(
  cell => cell.textContent + " " + cell.title).join(" ").toLowerCase());
function filter() {
  const wanted = words.value.toLowerCase().split(/\\s+/);
  rows.forEach((row, index) => {
    row.hidden = (odd.checked && row.className != "odd") ||
      !wanted.every(word => texts[index].includes(word));
  });
  shown.textContent = rows.filter(row => !row.hidden).length + " shown";
}
const order = new Intl.Collator("en", {numeric: true}).compare;
const headings = document.querySelectorAll("th");
headings.forEach((heading, column) => heading.onclick = () => {
  const sign = heading.getAttribute("aria-sort") == "ascending" ? -1 : 1;
  const key = row => row.cells[column].textContent;
  headings.forEach(each => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  body.replaceChildren();
  body.append(...[...rows].sort((a, b) => sign * order(key(a), key(b))));
});
words.oninput = odd.onchange = filter;
filter();
"""


def folded(lines: Sequence[Element]) -> list[Element]:
    if len(lines) <= MOST_LINES:
        return list(lines)
    return [*lines[:MOST_LINES], tag(
        "details", tag("summary", f"{len(lines) - MOST_LINES} more"),
        *lines[MOST_LINES:])]


def findings(machine: Machine) -> list[Element]:
    return folded([
        tag("p", tag("b", each.test and f"{each.test}: ", kind="fail"),
            each.cause) for each in machine.failures]) + folded([
                tag("p", tag("b", f"{each.name}: ", kind="warning"),
                    each.value,
                    tag("span", f" (most: {each.usual})", kind="note"))
                for each in brief_departures(machine)])


def row(machine: Machine) -> Element:
    marked = {each.name for each in machine.departures}

    def cell(name: str, value: str | int | None) -> Element:
        text = "" if value is None else str(value)
        kind = "long" if isinstance(value, str) else "number"
        return tag("td", text, title=text,
                   kind=f"{kind} marked" if name in marked else kind)

    log: Cell = (tag("a", machine.title, href=machine.report)
                 if machine.report else machine.title)
    return tag(
        "tr", tag("td", badge(machine.verdict)), tag("td", log),
        tag("td", machine.serial or machine.uuid, kind="code",
            title=machine.uuid),
        tag("td", *findings(machine), kind="findings"),
        cell(MACHINE, machine.name), cell(FIRMWARE, machine.firmware),
        cell("CPUs", machine.cpus), cell("RAM", machine.ram_mib),
        *(cell("", count) for count in machine.counts),
        kind="odd" if machine.is_odd else "")


def render(machines: Sequence[Machine], splits: Sequence[Split]
           ) -> Iterator[str]:
    worst = max(each.verdict for each in machines)
    body = tag("body", tag("h1", "Plumb fleet"),
               tag("p", badge(worst), headline(machines)))
    if splits:
        body.extend([tag("p", tag("b", f"{NO_MAJORITY}:", kind="warning")),
                     *folded([tag("p", str(each)) for each in splits])])
    body.extend([
        tag("p", tag("input", type="search", id="words", placeholder="Filter",
                     **{"aria-label": "Filter"}),
            tag("label", tag("input", type="checkbox", id="odd"),
                " only the odd ones"), tag("span", id="shown", kind="note")),
        tag("table", tag("thead", tag("tr", *(
            tag("th", tag("button", each)) for each in HEADINGS))),
            tag("tbody", *map(row, machines))),
        tag("script", SCRIPT)])
    digest = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest())
    yield document(f"Plumb fleet: {worst.name}", body, STYLE,
                   f"{POLICY}; script-src 'sha256-{digest.decode()}'")
