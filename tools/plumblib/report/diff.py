"""Compares two runs: their results, their machines and their figures."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase

from ..log.measurements import Curve, label, number
from ..log.record import Record
from .as_json import VERSION
from .as_text import columns

RESULTS, INVENTORY, METRICS = KINDS = "results", "inventory", "metrics"

Figure = tuple[float, str]


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    # None where a run lacks the item.
    old: str | None
    new: str | None
    percent: float | None = None


def differences(kind: str, old: Mapping[str, str], new: Mapping[str, str]
                ) -> Iterator[Change]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield Change(kind, name, old.get(name), new.get(name))


def outcomes(record: Record) -> dict[str, str]:
    return {
        **{each.name: each.outcome.value for each in record.report.results},
        **({record.unfinished: "never ended"} if record.unfinished else {}),
        **{f"{each.test}.combining": each.answer for each in record.combining},
        **{f"{bar}.{each.question}": each.answer
           for bar, answers in record.bars.items() for each in answers}}


def inventory(record: Record, other: Record) -> dict[str, str]:
    """A function that only one has, or that is another device there, gets a
    single item, and so does a whole tree that only one has listed."""
    items = {"arch": record.arch or "unknown", **record.comparable,
             **{f"warning.{each.subject}.{each.kind}": "warned"
                for each in record.findings if not each.address}}
    if bool(record.functions) != bool(other.functions):
        return {**items, "pci": "listed"} if record.functions else items
    for address, function in record.functions.items():
        items[f"pci.{address}"] = device = function.get("function", "id")
        twin = other.functions.get(address)
        if twin and twin.get("function", "id") == device:
            items.update({
                f"pci.{address}.{name}.{key}": value
                for name, fields in function.records.items()
                for key, value in fields.items()})
    # A warning's text has addresses, whose changes are reported already.
    items.update({f"pci.{each.address}.warning.{each.kind}": "warned"
                  for each in record.findings if each.address})
    return items


def moved(name: str, old: Figure | None, new: Figure | None, threshold: float
          ) -> Iterator[Change]:
    percent = None
    if old and new and old[1] == new[1]:
        # Rounded, so that a change of just the threshold is not above it.
        percent = (round(100 * (new[0] - old[0]) / abs(old[0]), 6)
                   if old[0] else None)
        if old == new or (percent is not None and abs(percent) <= threshold):
            return
    before, after = (f"{number(each[0])} {each[1]}" if each else None
                     for each in (old, new))
    yield Change(METRICS, name, before, after, percent)


def curve_changes(name: str, old: Curve | None, new: Curve | None,
                  threshold: float) -> Iterator[Change]:
    """A curve counts once, by the point that moved the most."""
    if not (old and new):
        yield Change(METRICS, name, "a curve" if old else None,
                     "a curve" if new else None)
        return
    before, after = ({x: (y, each.unit) for x, y in each.points}
                     for each in (old, new))
    changes = [change for x in {**before, **after} for change in moved(
        f"{name}@{x}", before.get(x), after.get(x), threshold)]
    if changes:
        yield max(changes, key=lambda each: abs(each.percent or 0))


def metric_changes(old: Record, new: Record, threshold: float
                   ) -> Iterator[Change]:
    before, after = ({label(each): (each.value, each.unit)
                      for each in record.metrics} for record in (old, new))
    for name in {**before, **after}:
        yield from moved(name, before.get(name), after.get(name), threshold)
    first, second = ({label(each): each for each in record.curves}
                     for record in (old, new))
    for name in {**first, **second}:
        yield from curve_changes(
            name, first.get(name), second.get(name), threshold)


def compare(old: Record, new: Record, threshold: float, kinds: Sequence[str],
            ignored: Iterable[str]) -> list[Change]:
    changes = [
        *differences(RESULTS, outcomes(old), outcomes(new)),
        *differences(INVENTORY, inventory(old, new), inventory(new, old)),
        *metric_changes(old, new, threshold)]
    return [each for each in changes if each.kind in kinds and not any(
        fnmatchcase(each.name.partition("@")[0], pattern)
        for pattern in ignored)]


def as_text(old: Record, new: Record, changes: Sequence[Change],
            threshold: float) -> str:
    lines = [f"{side}: {each.title}: {each.verdict.name} ({each.detail})"
             for side, each in (("old", old), ("new", new))]
    for kind in KINDS:
        rows = columns(
            (each.name, f"{each.old or 'absent'} -> {each.new or 'absent'}"
             + ("" if each.percent is None else f" ({each.percent:+.1f}%)"))
            for each in changes if each.kind == kind)
        if rows:
            lines += ["", kind.capitalize(), *(f"  {row}" for row in rows)]
    count = f"{len(changes) or 'no'} change{'' if len(changes) == 1 else 's'}"
    lines += ["", f"{count}, with a threshold of {threshold:g}% for metrics"]
    if not (old.is_conclusive and new.is_conclusive):
        lines.append("INCOMPLETE: a run has no verdict, so more may differ")
    return "\n".join(lines) + "\n"


def as_json(old: Record, new: Record, changes: Sequence[Change],
            threshold: float) -> str:
    return json.dumps({
        "format": "plumb-diff", "version": VERSION,
        **{side: {"source": each.source, "number": each.number,
                  "verdict": each.verdict.name.lower()}
           for side, each in (("old", old), ("new", new))},
        "threshold": threshold,
        "changes": [asdict(each) for each in changes]}, indent=2) + "\n"
