"""Parses and judges the image's log, one line at a time.

A verdict counts only when the plan, the results and the end line agree.
"""

import enum
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

HEADER = "KTAP version 1"
USAGE_PREFIX = "plumb: "
NUMBER = r"(\d{1,18})"
PLAN = re.compile(rf"1\.\.{NUMBER}")
RESULT = re.compile(rf"(ok|not ok) {NUMBER} ([^#]+?)(?: # (\S+) ?(.*))?")
METRIC = re.compile(
    r"# METRIC id=(\S+) value=(-?\d+(?:\.\d+)?) unit=(\S+)(?: .*)?")
END = re.compile(
    rf"# PLUMB END verdict=(\S+) pass={NUMBER} fail={NUMBER} skip={NUMBER}")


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


def clean(line: bytes) -> str:
    """A line without the escape codes and endings that consoles add."""
    text = ESCAPE.sub("", line.decode("ascii", errors="replace"))
    return CONTROL.sub("", text).rstrip()


def describe_counts(counts: Iterable[int]) -> str:
    return " ".join(
        f"{outcome.value}={count}" for outcome, count in zip(Outcome, counts))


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

    def feed(self, line: str) -> bool:
        """Takes a cleaned line, and tells whether it belongs to this run."""
        if self.end:
            return False
        if line == HEADER:
            self.restarted = self.started
            self.started = True
        elif match := END.fullmatch(line):
            self.end = EndLine(match[1], tuple(map(int, match.groups()[1:])))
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
        return True

    def _add_note(self, line: str) -> None:
        self.notes.append(line[1:].removeprefix(" "))
        if match := METRIC.fullmatch(line):
            self.metrics.append(Metric(match[1], float(match[2]), match[3]))

    def _add_result(self, match: re.Match[str]) -> None:
        status, number, name, directive, reason = match.groups("")
        if status != "ok":
            outcome = Outcome.FAIL
        else:
            outcome = Outcome.SKIP if directive == "SKIP" else Outcome.PASS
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

    @property
    def counts(self) -> tuple[int, ...]:
        """How many tests passed, failed and were skipped."""
        counter = Counter(result.outcome for result in self.results)
        return tuple(counter[outcome] for outcome in Outcome)

    @property
    def defect(self) -> str | None:
        """Why the log supports no verdict, or None if it does."""
        if self.end and self.end.verdict == "usage" and not self.results:
            return None
        if not self.started:
            return "the log has no KTAP header"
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
        verdict = "fail" if self.names(Outcome.FAIL) else "pass"
        if self.end != EndLine(verdict, self.counts):
            return (f"the end line says verdict={self.end.verdict} "
                    f"{describe_counts(self.end.counts)}, but the results say "
                    f"verdict={verdict} {describe_counts(self.counts)}")
        return None

    @property
    def verdict(self) -> Verdict:
        if self.defect:
            return Verdict.INCOMPLETE
        if not self.results:
            return Verdict.USAGE
        return Verdict.FAILED if self.names(Outcome.FAIL) else Verdict.PASSED


def parse_runs(log: bytes) -> list[Report]:
    """Every run in a log, in order."""
    reports = [Report()]
    for line in map(clean, log.splitlines()):
        if reports[-1].end or (line == HEADER and reports[-1].started):
            reports.append(Report())
        reports[-1].feed(line)
    return [report for report in reports if report.started or report.end]


def parse(log: bytes) -> Report:
    """The first run in a log, which is incomplete if there is none."""
    return next(iter(parse_runs(log)), Report())
