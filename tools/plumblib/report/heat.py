"""Arranges wc.matrix's metrics as a heat map: nodes by BARs and measures."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

from ..log.measurements import ROUND
from ..log.record import Record

METRIC_ID = re.compile(r"wc\.matrix\.(\w+)\.(\w+)\.(write|latency)")
WINDOW = re.compile(r"writing (\S+ BAR \d, 0x\w+)\+")
GROUPING = "CPUs are grouped "
# How much worse than the best a cell is, in percent, at each darker shade.
# The scale is fixed, so that noise between equal nodes stays pale.
STEPS = (5, 15, 30, 50)
LEGEND = ("Each cell is compared with the best in its column, and darkens at "
          + ", ".join(f"{each}%" for each in STEPS) + " worse.")


@dataclass(frozen=True)
class Cell:
    value: str
    comparison: str
    level: int


@dataclass
class Column:
    bar: str
    measure: str
    unit: str
    values: dict[str, float] = field(default_factory=dict)

    def cell(self, row: str) -> Cell | None:
        if row not in self.values:
            return None
        value, is_rate = self.values[row], self.measure.endswith("write")
        best = (max if is_rate else min)(self.values.values())
        text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        if value == best:
            return Cell(text, "best" if len(self.values) > 1 else "", 0)
        if not best:
            return Cell(text, "", 0)
        percent = round(abs(value - best) / best * 100)
        return Cell(text, f"{percent}% {'less' if is_rate else 'longer'}",
                    bisect_right(STEPS, percent))


@dataclass(frozen=True)
class Grid:
    rows: list[str]
    # Those of one BAR are together.
    columns: list[Column]
    # How the image says that it grouped the CPUs.
    groupings: list[str]


def read(record: Record) -> Grid:
    """Of a test that was repeated, the last round counts."""
    notes = [(ROUND.sub("", test), note)
             for test, note in record.report.notes_by_test()
             if test.startswith("wc.matrix")]
    names = {test: match[1].replace(", 0x", " at 0x") for test, note in notes
             if (match := WINDOW.match(note))}
    bars: dict[str, dict[str, Column]] = {}
    rows: dict[str, None] = {}
    for each in record.metrics:
        if match := METRIC_ID.fullmatch(each.id):
            test, measure = ROUND.sub("", each.test), f"{match[2]} {match[3]}"
            bar = names.get(test, test)
            column = bars.setdefault(bar, {}).setdefault(
                measure, Column(bar, measure, each.unit))
            column.values[match[1]] = each.value
            rows[match[1]] = None
    return Grid(
        list(rows), [each for bar in bars.values() for each in bar.values()],
        list(dict.fromkeys(
            note for _, note in notes if note.startswith(GROUPING))))
