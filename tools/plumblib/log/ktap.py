"""Parses and judges the image's log, one line at a time.

A verdict counts only when the plan, the results and the end line agree.
"""

import enum
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from .logfile import BANNER, RECOVERED, split_lines

HEADER = "KTAP version 1"
USAGE_PREFIX = "plumb: "
TEST_START = "RUN "
NUMBER = r"(\d{1,18})"
PLAN = re.compile(rf"1\.\.{NUMBER}")
RESULT = re.compile(rf"(ok|not ok) {NUMBER} ([^#]+?)(?: # (\S+) ?(.*))?")
DECIMAL = r"-?\d{1,20}(?:\.\d{1,20})?"
METRIC = re.compile(
    rf"# METRIC id=(\S+) value=({DECIMAL}) unit=(\S+)(?: .*)?")
END = re.compile(
    rf"# PLUMB END verdict=(\S+) pass={NUMBER} fail={NUMBER} skip={NUMBER}"
    r"((?: [\w-]+=\S+)*)")
# By these a piece of a run is known, though both its ends are missing.
TRACES = ("# RUN ", "# FOLDED ", "# FAULTED ")

# The image's log holds 4 MiB. A run may take this much to keep, at its text
# and a fixed cost for each line, so that no input can use up the memory.
MAX_RUN_BYTES = 24 << 20
LINE_COST_BYTES = 64
# How many a verdict names.
MOST_FAILURES = 20


class Verdict(enum.IntEnum):
    """The values are the host command's exit statuses."""

    PASSED = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3


class Outcome(enum.Enum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    # A failure that --known excuses.
    KNOWN = "known"


DIRECTIVES = {"SKIP": Outcome.SKIP, "XFAIL": Outcome.KNOWN}


@dataclass(frozen=True)
class Result:
    number: int
    name: str
    outcome: Outcome
    # The text after a directive, such as why the test was skipped.
    reason: str
    # The diagnostics since the previous result, without their "# ".
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Metric:
    name: str
    value: float
    unit: str


@dataclass(frozen=True)
class EndLine:
    verdict: str
    counts: tuple[int, ...]
    # Those that follow the counts, such as "known".
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return f"verdict={self.verdict} " + describe_counts(
            self.counts, self.fields.get("known", "0"))


@dataclass(frozen=True)
class Banner:
    version: str
    arch: str
    build_id: str


def describe_counts(counts: Iterable[int], known: str) -> str:
    text = " ".join(
        f"{outcome.value}={count}" for outcome, count in zip(Outcome, counts))
    return text if known == "0" else f"{text} known={known}"


def list_names(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@dataclass
class Report:
    """One run of the image."""

    started: bool = False
    plan: int | None = None
    results: list[Result] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    usage_errors: list[str] = field(default_factory=list)
    end: EndLine | None = None
    # The diagnostics that no result has followed yet.
    notes: list[str] = field(default_factory=list)
    restarted: bool = False
    banner: Banner | None = None
    # The lines of an earlier run, which this one only passes on.
    recovered: list[str] = field(default_factory=list)
    has_traces: bool = False
    kept_bytes: int = field(default=0, compare=False)

    def feed(self, line: str) -> bool:
        """Takes a cleaned line, and tells whether it belongs to this run."""
        if self.end:
            return False
        if line == HEADER:
            self.restarted = self.started
            self.started = True
        elif match := END.fullmatch(line):
            self.end = EndLine(
                match[1], tuple(map(int, match.group(2, 3, 4))),
                dict(each.split("=", 1) for each in match[5].split()))
        elif self.kept_bytes > MAX_RUN_BYTES:
            return False
        elif line.startswith("#"):
            self._add_note(line)
        elif line.startswith(USAGE_PREFIX):
            self.usage_errors.append(line.removeprefix(USAGE_PREFIX))
        elif not self.started:
            return False
        elif self.plan is None and (match := PLAN.fullmatch(line)):
            self.plan = int(match[1])
        elif match := RESULT.fullmatch(line):
            self._add_result(match)
        else:
            return False
        self.kept_bytes += len(line) + LINE_COST_BYTES
        return True

    def _add_note(self, line: str) -> None:
        if line.startswith(RECOVERED):
            self.recovered.append(line[len(RECOVERED):].removeprefix(" "))
            return
        self.notes.append(line[1:].removeprefix(" "))
        self.has_traces |= line.startswith(TRACES)
        if match := METRIC.fullmatch(line):
            self.metrics.append(Metric(match[1], float(match[2]), match[3]))
        elif match := BANNER.match(line):
            self.banner = Banner(match[1], match[2], match[3])

    def _add_result(self, match: re.Match[str]) -> None:
        status, number, name, directive, reason = match.groups("")
        outcome = (DIRECTIVES.get(directive, Outcome.PASS) if status == "ok"
                   else Outcome.FAIL)
        self.results.append(
            Result(int(number), name, outcome, reason, tuple(self.notes)))
        self.notes.clear()

    def result(self, name: str) -> Result:
        for result in self.results:
            if result.name == name:
                return result
        raise KeyError(f"the log has no result for {name}")

    def names(self, outcome: Outcome) -> list[str]:
        return [each.name for each in self.results if each.outcome is outcome]

    def notes_by_test(self) -> Iterator[tuple[str, str]]:
        """Each note and its test, whose name is empty outside any."""
        for notes in (*(each.notes for each in self.results), self.notes):
            test = ""
            for note in notes:
                if note.startswith(TEST_START):
                    test = note.removeprefix(TEST_START)
                else:
                    yield test, note

    @property
    def unfinished(self) -> str | None:
        """The test that had started when the log stopped."""
        return next((note.removeprefix(TEST_START)
                     for note in reversed(self.notes)
                     if note.startswith(TEST_START)), None)

    @property
    def exists(self) -> bool:
        """Whether any line came from the image, and not from firmware."""
        return bool(self.started or self.end or self.banner or self.has_traces)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many tests passed, failed and were skipped."""
        counter = Counter(result.outcome for result in self.results)
        return (counter[Outcome.PASS], counter[Outcome.FAIL],
                counter[Outcome.SKIP])

    @property
    def known(self) -> int:
        return len(self.names(Outcome.KNOWN))

    @property
    def tally(self) -> str:
        return describe_counts(self.counts, str(self.known))

    @property
    def has_failed(self) -> bool:
        """A run that was cut short fails, though no test need have."""
        return bool(self.names(Outcome.FAIL)
                    or (self.end and self.end.verdict == "fail"))

    @property
    def defect(self) -> str | None:
        """Why the log supports no verdict, or None if it does."""
        if self.end and self.end.verdict == "usage" and not self.results:
            return None
        if not self.started:
            return "the log has no KTAP header"
        if self.kept_bytes > MAX_RUN_BYTES:
            return "the run is longer than any that the image writes"
        if self.restarted:
            return "a second run began before the first had ended"
        if not self.plan:
            return "the log plans no tests"
        if len(self.results) != self.plan:
            return f"the log has {len(self.results)} of {self.plan} results"
        for number, result in enumerate(self.results, start=1):
            if result.number != number:
                return f"result {number} is numbered {result.number}"
        if not self.end:
            return "the log has no end line"
        found = f"verdict={'fail' if self.has_failed else 'pass'} {self.tally}"
        if self.end.summary != found:
            return (f"the end line says {self.end.summary}, but the results "
                    f"say {found}")
        return None

    @property
    def verdict(self) -> Verdict:
        if self.defect:
            return Verdict.INCOMPLETE
        if not self.results:
            return Verdict.USAGE
        return Verdict.FAILED if self.has_failed else Verdict.PASSED

    def describe(self) -> str:
        """The grounds for the verdict."""
        if self.defect:
            return self.defect
        if self.verdict is Verdict.USAGE:
            return "; ".join(self.usage_errors) or "the image gave no reason"
        if failures := self.names(Outcome.FAIL):
            return f"{self.tally}: {list_names(failures, MOST_FAILURES)}"
        if self.has_failed:
            return f"{self.tally}: the run was cut short"
        return self.tally


def split_runs(lines: Iterable[str]) -> Iterator[Report]:
    """Every run in order. Only one is held at a time."""
    report = Report()
    for line in lines:
        if report.end or BANNER.match(line) or (
                line == HEADER and (report.started or report.has_traces)):
            if report.exists:
                yield report
            report = Report()
        report.feed(line)
    if report.exists:
        yield report


def parse_runs(log: bytes) -> list[Report]:
    return list(split_runs(split_lines([log])))


def parse(log: bytes) -> Report:
    """The first run in a log, which is incomplete if there is none."""
    return next(iter(parse_runs(log)), Report())
