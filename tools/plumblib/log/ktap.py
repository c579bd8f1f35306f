"""Parses and judges the image's log, one line at a time.

A verdict counts only when the plan, the results and the end line agree.
"""

import enum
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from .capture import GAP, console_lines
from .logfile import BANNER, RECOVERED, split_lines
from .soak import ROUND_START, TEST_START, Soak, Tally

HEADER = "KTAP version 1"
USAGE_PREFIX = "plumb: "
NUMBER = r"(\d{1,18})"
PLAN = re.compile(rf"1\.\.{NUMBER}")
RESULT = re.compile(rf"(ok|not ok) {NUMBER} ([^#]+?)(?: # (\S+) ?(.*))?")
DECIMAL = r"-?\d{1,20}(?:\.\d{1,20})?"
METRIC = re.compile(
    rf"# METRIC id=(\S+) value=({DECIMAL}) unit=(\S+)(?: .*)?")
END = re.compile(
    rf"# PLUMB END verdict=(\S+) pass={NUMBER} fail={NUMBER} skip={NUMBER}"
    r"((?: [\w-]+=\S+)*)")
DURATIONS = re.compile(
    rf"# TIME first={NUMBER} ms=(\d{{1,18}}(?:,\d{{1,18}})*)")
# By these a piece of a run is known, though both its ends are missing.
TRACES = ("# RUN ", "# FOLDED ", "# FAULTED ", GAP)
NOT_OK = re.compile(r"not ok\b")
# TAP's way to fail a run from outside. `plumb run` adds it for the mlx5 model.
BAIL_OUT = "Bail out! "
LATE_FAILURE = "# FAIL "
UNDELIVERED = re.compile(
    r"# (?:report: (\S+): not delivered|net: cannot deliver the log): (.*)")

# A run may take this much to keep, at its text and a fixed cost for each line.
# That is several million results.
MAX_RUN_BYTES = 1 << 30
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
    soak: Tally | None = None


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
    # The first sign that the log is not as the image wrote it.
    damage: str | None = None
    # What fails the run besides its results.
    objections: list[str] = field(default_factory=list)
    # By URL, why each --report receiver lacks the log.
    undelivered: dict[str, str] = field(default_factory=dict)
    # The prefix of its lines, if the log has several machines' runs.
    source: str = ""
    soak: Soak | None = None
    # By a result's number, how long its test ran.
    seconds: dict[int, float] = field(default_factory=dict)
    kept_bytes: int = field(default=0, compare=False)

    def _watch(self, line: str) -> None:
        """Looks for the lines that count even after the end line."""
        if line.startswith(GAP):
            self.damage = self.damage or (
                f"a part of the log was lost ({line.removeprefix(GAP)})")
        elif not self.exists:
            return
        elif match := UNDELIVERED.fullmatch(line):
            self.undelivered.setdefault(match[1] or "--report", match[2])
        elif line.startswith(BAIL_OUT):
            self.objections.append(line.removeprefix(BAIL_OUT))
        elif self.end and line.startswith(LATE_FAILURE):
            self.objections.append(line.removeprefix(LATE_FAILURE))
        elif NOT_OK.match(line) and (
                self.end or (self.started and not RESULT.fullmatch(line))):
            self.damage = self.damage or (
                f"a failure is no part of the plan ({line})")

    def feed(self, line: str) -> bool:
        """Takes a cleaned line, and tells whether it belongs to this run."""
        self._watch(line)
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
        elif match := DURATIONS.fullmatch(line):
            self.seconds.update(enumerate(
                (int(ms) / 1000 for ms in match[2].split(",")), int(match[1])))
        elif line.startswith("# ") and self._steers_soak(line[2:]):
            return True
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

    def _steers_soak(self, note: str) -> bool:
        if not self.soak and ROUND_START.fullmatch(note):
            self.soak, self.has_traces = Soak(), True
        return bool(self.soak and self.soak.steer(note))

    def _add_note(self, line: str) -> None:
        if line.startswith(RECOVERED):
            self.recovered.append(line[len(RECOVERED):].removeprefix(" "))
            return
        note = line[1:].removeprefix(" ")
        if not (self.soak and self.soak.keep(note)):
            self.notes.append(note)
        self.has_traces |= line.startswith(TRACES)
        if match := METRIC.fullmatch(line):
            self.metrics.append(Metric(match[1], float(match[2]), match[3]))
        elif match := BANNER.match(line):
            self.banner = Banner(match[1], match[2], match[3])

    def _add_result(self, match: re.Match[str]) -> None:
        status, number, name, directive, reason = match.groups("")
        outcome = (DIRECTIVES.get(directive, Outcome.PASS) if status == "ok"
                   else Outcome.FAIL)
        tally = self.soak.tallies.get(name) if self.soak else None
        if self.soak:
            self.notes += self.soak.release(name)
        self.results.append(Result(
            int(number), name, outcome, reason, tuple(self.notes), tally))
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
        for test, soaked in self.soak.notes.items() if self.soak else ():
            yield from ((test, note) for note in soaked)

    @property
    def unfinished(self) -> str | None:
        """The test that had started when the log stopped."""
        if self.soak:
            return self.soak.running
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
        if self.damage:
            return self.damage
        if self.end and self.end.verdict == "usage" and not self.results:
            return None
        if not self.started:
            return "the log has no KTAP header"
        if self.kept_bytes > MAX_RUN_BYTES:
            return f"the run takes over {MAX_RUN_BYTES >> 20} MiB to hold"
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
        if self.has_failed or self.objections:
            return Verdict.FAILED
        return Verdict.PASSED

    def describe(self) -> str:
        """The grounds for the verdict, and who did not get the log."""
        return "; ".join([self._grounds(), *self.objections, *(
            f"not delivered to {url}: {why}"
            for url, why in self.undelivered.items())])

    def _grounds(self) -> str:
        if self.defect:
            return self.defect
        if self.verdict is Verdict.USAGE:
            return "; ".join(self.usage_errors) or "the image gave no reason"
        if failures := self.names(Outcome.FAIL):
            return f"{self.tally}: {list_names(failures, MOST_FAILURES)}"
        if self.has_failed:
            return f"{self.tally}: the run was cut short"
        return self.tally


class Console:
    """One machine's runs."""

    def __init__(self) -> None:
        self.report = Report()
        # It gets the lines after its end line, until the next run begins.
        self.ended: Report | None = None

    def feed(self, line: str) -> Report | None:
        """Gives the run that this line is the first sign of, if any."""
        report = self.report
        if BANNER.match(line) or (
                line == HEADER and (report.started or report.has_traces)):
            report = self.report = Report()
        existed = report.exists
        report.feed(line)
        if report.exists:
            self.ended = report if report.end else None
        elif self.ended:
            self.ended.feed(line)
        if report.end:
            self.report = Report()
        return report if report.exists and not existed else None

    def holds(self, report: Report) -> bool:
        return report is self.report or report is self.ended

    @property
    def is_idle(self) -> bool:
        return not (self.ended or self.report.exists
                    or self.report.usage_errors)


def split_runs(lines: Iterable[str]) -> Iterator[Report]:
    """Every run, in the order of their starts. Of a log with one machine's
    runs, only one is held at a time."""
    consoles = defaultdict[str, Console](Console)
    waiting = deque[tuple[str, Report]]()
    sources = set[str]()

    def next_run() -> Report:
        source, report = waiting.popleft()
        report.source = source if len(sources) > 1 else ""
        return report

    for source, line in console_lines(lines):
        console = consoles[source]
        if report := console.feed(line):
            waiting.append((source, report))
            sources.add(source)
            while not consoles[waiting[0][0]].holds(waiting[0][1]):
                yield next_run()
        elif source and console.is_idle:
            del consoles[source]
    while waiting:
        yield next_run()


def parse_runs(log: bytes) -> list[Report]:
    return list(split_runs(split_lines([log])))


def parse(log: bytes) -> Report:
    """The first run in a log, which is incomplete if there is none."""
    return next(iter(parse_runs(log)), Report())
