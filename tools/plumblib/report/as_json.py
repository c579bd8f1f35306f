"""Reports runs as JSON, in the format that docs/reports.md defines."""

import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from ..log.folded import Stacks, entries
from ..log.ktap import Outcome, Verdict
from ..log.record import Record, own_notes

# It rises when a key goes or changes its meaning, not when one is added.
VERSION = 1


def profiles(record: Record) -> list[dict[str, object]]:
    found: dict[tuple[str, bool], Stacks] = defaultdict(Counter)
    for each in entries(record.report):
        found[each.test, each.is_fault][each.stack] += each.count
    return [{"test": test, "kind": "faults" if is_fault else "samples",
             "stacks": stacks} for (test, is_fault), stacks in found.items()]


def describe(record: Record) -> dict[str, object]:
    report = record.report
    counts = {outcome.value: count
              for outcome, count in zip(Outcome, report.counts)}
    if report.known or (report.end and "known" in report.end.fields):
        counts["known"] = report.known
    return {
        "source": record.source,
        "number": record.number,
        "prefix": report.source,
        "verdict": record.verdict.name.lower(),
        "problem": None if record.is_conclusive else report.describe(),
        "objections": report.objections,
        "undelivered": [{"url": url, "why": why}
                        for url, why in report.undelivered.items()],
        "unfinished": record.unfinished and {
            "name": record.unfinished, "notes": record.last_notes},
        "image": report.banner and asdict(report.banner),
        "seed": record.seed,
        "rounds": report.soak and report.soak.rounds,
        "planned": report.plan,
        "counts": counts,
        "end_fields": report.end.fields if report.end else {},
        "bars": [asdict(each) for answers in record.bars.values()
                 for each in answers],
        "not_checked": [asdict(each) for each in record.gaps],
        "inventory": record.inventory,
        "results": [
            {"number": each.number, "name": each.name,
             "outcome": each.outcome.value, "reason": each.reason,
             "seconds": report.seconds.get(each.number),
             "notes": own_notes(each.notes),
             **(asdict(each.soak) if each.soak else {})}
            for each in report.results],
        "pci": [asdict(each) for each in record.functions.values()],
        "warnings": [asdict(each) for each in record.findings],
        "metrics": [asdict(each) for each in record.metrics],
        "curves": [asdict(each) for each in record.curves],
        "rates": [asdict(each) for each in record.rates],
        "combining": [asdict(each) for each in record.combining],
        "profiles": profiles(record),
        "recovered": report.recovered,
    }


def render(records: Iterable[Record]) -> Iterator[str]:
    """Written a run at a time, so the overall verdict comes last."""
    worst, separator = Verdict.PASSED, ""
    yield (f'{{\n  "format": "plumb-report",\n  "version": {VERSION},\n'
           '  "runs": [\n')
    for record in records:
        yield separator + textwrap.indent(
            json.dumps(describe(record), indent=2), "    ")
        worst, separator = max(worst, record.verdict), ",\n"
    yield f'\n  ],\n  "verdict": "{worst.name.lower()}"\n}}\n'
