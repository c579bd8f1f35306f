"""Reads many logs at once, and writes each machine's own report."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import quote

from ..errors import UsageError
from ..log.ktap import Verdict
from ..log.record import Record, printable_name, read_records
from ..report import as_html
from ..report.commands import check_files, write
from .machine import (RESULTS, Departure, Failure, Figure, Item, Machine,
                      summarize)

# Each process takes about 30 MiB, and repays its start after so many logs.
MOST_PROCESSES = 3
LOGS_FOR_A_PROCESS = 50
MOST_NAME_CHARACTERS = 60

# A log's place among the arguments, its name, and the folder for its reports.
Job = tuple[int, str, Path | None]


def latest_runs(log: str) -> list[tuple[Record, list[int]]]:
    """Each machine's last run, and the numbers of its earlier bad ones."""
    latest: dict[tuple[str | None, ...], tuple[Record, list[int]]] = {}
    for record in read_records(log):
        key = (record.report.source, record.inventory.get("serial"),
               record.inventory.get("UUID"))
        earlier, bad = latest[key] if key in latest else (None, [])
        if earlier and earlier.verdict in (Verdict.FAILED, Verdict.INCOMPLETE):
            bad.append(earlier.number)
        latest[key] = record, bad
    # A mistyped command ends before it names its machine.
    last = max(record.number for record, _ in latest.values())
    return [(record, bad) for record, bad in latest.values()
            if record.verdict is not Verdict.USAGE or record.number == last]


def write_report(record: Record, place: int, folder: Path) -> str:
    stem = re.sub(r"[^\w.-]", "_", Path(record.source).stem, flags=re.ASCII)
    path = folder / (
        f"{place}-{stem[:MOST_NAME_CHARACTERS]}-run{record.number}.html")
    check_files([], path)
    write(as_html.render([record]), path)
    return quote(os.fsencode(f"{folder.name}/{path.name}"))


def read_log(job: Job) -> list[Machine]:
    place, log, folder = job
    try:
        runs = latest_runs(log)
    except UsageError as error:
        cause = printable_name(str(error).removeprefix(f"{log}: "))
        return [Machine(printable_name(log), Verdict.INCOMPLETE,
                        [Failure("", f"the log cannot be read: {cause}")])]
    machines = []
    for record, bad in runs:
        machines.append(summarize(record))
        if bad:
            machines[-1].departures.append(Departure(
                RESULTS, "earlier runs in this log",
                f"{len(bad)} did not pass, the last being run {bad[-1]}",
                "none"))
        if folder:
            machines[-1].report = write_report(record, place, folder)
    return machines


def read_logs(jobs: Sequence[Job]) -> Iterator[list[Machine]]:
    processes = min(MOST_PROCESSES, os.cpu_count() or 1,
                    len(jobs) // LOGS_FOR_A_PROCESS)
    # Another process may lack standard input, and a shell's <(...) too.
    if processes < 2 or any(log == "-" or log.startswith(("/dev/", "/proc/"))
                            for _, log, _ in jobs):
        yield from map(read_log, jobs)
        return
    pool = ProcessPoolExecutor(processes)
    try:
        yield from pool.map(read_log, jobs, chunksize=8)
    finally:
        pool.shutdown(cancel_futures=True)


def read_fleet(logs: Sequence[str], folder: Path | None) -> list[Machine]:
    """The machines share one copy of each name and value."""
    items: dict[Item, Item] = {}
    figures: dict[Figure, Figure] = {}
    fleet = []
    for machines in read_logs(
            [(place, log, folder) for place, log in enumerate(logs, start=1)]):
        for each in machines:
            each.facts = {items.setdefault(item, item): sys.intern(value)
                          for item, value in each.facts.items()}
            each.figures = {figures.setdefault(figure, figure): value
                            for figure, value in each.figures.items()}
        fleet += machines
    return fleet
