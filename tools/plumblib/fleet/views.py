"""Gives a compared fleet as text, JSON or CSV."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from ..log.ktap import Outcome, list_names
from ..report.as_json import VERSION
from ..report.as_text import columns
from .machine import VERDICT, Departure, Machine
from .majority import MOST_NAMES, Split

NO_MAJORITY = "With no majority, nobody is marked for these"
MOST_LINES = 8
# A spreadsheet takes these for formulas, numbers, dates or truth values.
NOT_TEXT = re.compile(
    r"""\s*(?:[-=+@'"\#($.\d]|(?:true|false)\s*$|
    (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-\ /.]*\d)""",
    re.IGNORECASE | re.VERBOSE)


def headline(machines: Sequence[Machine]) -> str:
    verdicts = Counter(each.verdict for each in machines)
    departing = sum(bool(each.departures) for each in machines)
    return (f"{len(machines)} machine{'' if len(machines) == 1 else 's'}: "
            + ", ".join(f"{count} {verdict.name.lower()}"
                        for verdict, count in sorted(verdicts.items()))
            + f"; {departing} unlike the majority")


def brief_departures(machine: Machine) -> list[Departure]:
    """Those that differ only in name are joined, and those that the verdict
    and the failures tell already are left out."""
    failed = {each.test for each in machine.failures}
    names = defaultdict(list)
    for each in machine.departures:
        if each.kind != VERDICT and each.name not in failed:
            names[replace(each, name="")].append(each.name)
    return [replace(each, name=list_names(members, MOST_NAMES))
            for each, members in names.items()]


def first_lines(lines: Sequence[object]) -> Iterator[str]:
    yield from map(str, lines[:MOST_LINES])
    if len(lines) > MOST_LINES:
        yield f"and {len(lines) - MOST_LINES} more"


def as_text(machines: Sequence[Machine], splits: Sequence[Split]
            ) -> Iterator[str]:
    rows = columns((each.verdict.name, each.title, each.serial, each.name)
                   for each in machines)
    for row, each in zip(rows, machines):
        yield "\n    ".join([
            f"{'*' if each.is_odd else ' '} {row}",
            *first_lines(each.failures),
            *first_lines(brief_departures(each))]) + "\n"
    if splits:
        yield "\n  ".join([f"\n{NO_MAJORITY}:", *first_lines(splits)]) + "\n"
    yield f"\n{headline(machines)}\n"


def describe(machine: Machine) -> dict[str, object]:
    return {
        "log": machine.log, "run": machine.run, "prefix": machine.prefix,
        "verdict": machine.verdict.name.lower(), "serial": machine.serial,
        "uuid": machine.uuid, "machine": machine.name, "arch": machine.arch,
        "firmware": machine.firmware, "cpus": machine.cpus,
        "ram_mib": machine.ram_mib,
        **{outcome.value: count
           for outcome, count in zip(Outcome, machine.counts)}}


def as_json(machines: Sequence[Machine], splits: Sequence[Split]
            ) -> Iterator[str]:
    yield json.dumps({
        "format": "plumb-fleet", "version": VERSION,
        "verdict": max(each.verdict for each in machines).name.lower(),
        "machines": [
            {**describe(each), "failures": list(map(asdict, each.failures)),
             "departures": list(map(asdict, each.departures))}
            for each in machines],
        "no_majority": list(map(asdict, splits))}, indent=2) + "\n"


def csv_cell(value: object) -> object:
    """An apostrophe in front keeps text as text; quotes alone do not."""
    if isinstance(value, str) and NOT_TEXT.match(value):
        return f"'{value}"
    return value


def as_csv(machines: Sequence[Machine], splits: Sequence[Split]
           ) -> Iterator[str]:
    rows: list[dict[str, object]] = [
        {**describe(each), "failures": " | ".join(map(str, each.failures)),
         "departures": " | ".join(map(str, each.departures))}
        for each in machines]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(rows[0])
    writer.writerows(map(csv_cell, row.values()) for row in rows)
    yield text.getvalue()
