"""Everything that a log says about one run, for reports and comparisons."""

import argparse
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..errors import UsageError
from . import caveats, measurements, pci
from .ktap import Outcome, Report, Verdict, split_runs
from .logfile import read_lines
from .soak import TEST_START

LAST = "last"
SETTING = re.compile(r"([A-Za-z]\w*(?: \d+)?): (.+)")
# These differ between two boots of one machine.
SEED = re.compile(r" seed=(\d{1,20})")
CLOCK_RATE = re.compile(r"; [A-Za-z ]{1,20} \d+ kHz")
# These notes tell what happened in a run, and not what the machine is.
EVENTS = ("known",)
# These differ between identical machines: a MAC, a run's ID, an IP address.
PARTICULAR = re.compile(
    r"\b[0-9a-fA-F]{2}(?:[:-][0-9a-fA-F]{2}){5}\b|(?<=, run )[0-9a-f]{16}\b|"
    r"(?:(?<=address )|(?<=--net=))\d+(?:\.\d+){3}|(?<=gateway )[\d.]+")
# These notes are about the lab's receivers.
DELIVERY = ("report",)
# These name one machine.
IDENTITY = ("serial", "UUID")
COMBINING = re.compile(r"combining=(yes|no|unknown)\b:? ?(.*)")
BAR_ANSWER = re.compile(r"BAR (\S+) ([a-z-]+)=([a-z]+): (.*)")
QUESTIONS = {"data-intact": "data intact", "writes-whole": "writes whole",
             "type-in-effect": "memory type in effect"}
PROFILE_NOTES = ("FOLDED ", "FAULTED ")


@dataclass(frozen=True)
class Combining:
    test: str
    answer: str
    evidence: str


@dataclass(frozen=True)
class BarAnswer:
    bar: str
    question: str
    answer: str
    evidence: str

    @property
    def in_words(self) -> str:
        return QUESTIONS.get(self.question, self.question)


def printable_name(name: str) -> str:
    """A file's name may hold what neither UTF-8 nor XML can."""
    return "".join(each if each.isprintable() else "?" for each in name)


class Record:
    """`number` counts the runs in the log that `source` names, from 1."""

    def __init__(self, source: str, number: int, report: Report) -> None:
        self.source = printable_name(source)
        self.number = number
        self.report = report
        self.verdict = report.verdict
        self.arch = report.banner.arch if report.banner else None

        notes = list(report.notes_by_test())
        self.seed: str | None = None
        self.inventory: dict[str, str] = {}
        self._read_header(note for test, note in notes if not test)
        self.functions = pci.read_functions(note for _, note in notes)
        self.findings = caveats.read_findings(note for _, note in notes)
        self.gaps = caveats.read_gaps(
            (note for _, note in notes), report.results)
        self.metrics = measurements.read_metrics(notes)
        self.curves = measurements.read_curves(notes)
        self.rates = measurements.read_rates(self.metrics)
        self.combining = [
            Combining(test, match[1], match[2]) for test, note in notes
            if (match := COMBINING.match(note))]
        self.bars: dict[str, list[BarAnswer]] = {}
        for match in filter(None, map(BAR_ANSWER.fullmatch, report.notes)):
            self.bars.setdefault(match[1], []).append(
                BarAnswer(*match.groups()))

    def _read_header(self, notes: Iterable[str]) -> None:
        values: dict[str, list[str]] = {}
        for match in filter(None, map(SETTING.fullmatch, notes)):
            key, value = match.groups()
            if key in EVENTS:
                continue
            if key == "run" and (seed := SEED.search(value)):
                self.seed, value = seed[1], SEED.sub("", value)
            values.setdefault(key, []).append(CLOCK_RATE.sub("", value))
        self.inventory = {key: "; ".join(each) for key, each in values.items()}

    @property
    def title(self) -> str:
        arch = f" ({self.arch})" if self.arch else ""
        machine = f" from {self.report.source}" if self.report.source else ""
        return f"{self.source}, run {self.number}{machine}{arch}"

    @property
    def comparable(self) -> dict[str, str]:
        """The inventory, without what tells identical machines apart."""
        return {key: PARTICULAR.sub("*", value)
                for key, value in self.inventory.items()
                if key not in DELIVERY + IDENTITY}

    @property
    def unfinished(self) -> str | None:
        if self.report.started and not self.report.end:
            return self.report.unfinished
        return None

    @property
    def last_notes(self) -> list[str]:
        """Those of the unfinished test, or else all that no result follows."""
        if self.report.soak and self.unfinished:
            return own_notes(self.report.soak.notes.get(self.unfinished, []))
        return own_notes(self.report.notes)

    @property
    def detail(self) -> str:
        culprit = f"; it stops in {self.unfinished}" if self.unfinished else ""
        return self.report.describe() + culprit

    @property
    def is_conclusive(self) -> bool:
        return self.verdict in (Verdict.PASSED, Verdict.FAILED)

    def troubles(self) -> Iterator[tuple[str, list[str]]]:
        """Each test that failed or never ended, and its notes."""
        for result in self.report.results:
            if result.outcome is Outcome.FAIL:
                yield result.name, own_notes(result.notes)
        # A soak that stops early has results for none of its failures.
        soak = self.report.soak
        for name, notes in soak.notes.items() if soak else ():
            if name != self.unfinished and any(
                    note.startswith("FAIL ") for note in notes):
                yield name, own_notes(notes)
        if self.unfinished:
            yield self.unfinished, self.last_notes


def own_notes(notes: Sequence[str]) -> list[str]:
    """A test's notes, without the run's header or a profile's stacks."""
    start = next((index + 1 for index, note in enumerate(notes)
                  if note.startswith(TEST_START)), 0)
    return [note for note in notes[start:]
            if not note.startswith(PROFILE_NOTES)]


def run_choice(text: str) -> str:
    if not re.fullmatch(rf"{LAST}|[1-9][0-9]{{0,17}}", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a number from 1 up nor {LAST!r}")
    return text


def numbered_runs(name: str) -> Iterator[tuple[int, Report]]:
    """A machine that printed nothing has had one run, an incomplete one."""
    runs = split_runs(read_lines(name))
    yield 1, next(runs, Report())
    yield from enumerate(runs, start=2)


def read_records(name: str, choice: str | None = None) -> Iterator[Record]:
    """Every run in a log, or the chosen one."""
    runs: Iterable[tuple[int, Report]] = numbered_runs(name)
    if choice == LAST:
        runs, choice = deque(runs, maxlen=1), None
    for number, report in runs:
        if choice in (None, str(number)):
            yield Record(name, number, report)
            if choice:
                return
    if choice:
        raise UsageError(f"{name} has no run {choice}: its last is {number}")
