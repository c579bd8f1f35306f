"""Boots an image and follows its log to a verdict."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..errors import DeadlineError
from ..log.ktap import END, Outcome, Report, Verdict
from ..log.logfile import clean
from ..redact import hide_tokens
from .display import FIRMWARE_BANNER, Display
from .machine import NVME_GRANT, WINDOW_GRANT
from .qemu import Qemu

# With these the image prints some text instead of running tests.
QUERIES = {"--help", "--version", "--list"}
EXIT_SECONDS = 2
# The default of --net-wait, which limits how long the image tries to deliver.
DELIVERY_SECONDS = 60
MONITOR_PROMPT = "plumb> "
MONITOR_RESULT = "monitor"
QEMU = "QEMU"
POWER_OFF = "--finish=poweroff"


@dataclass(frozen=True)
class Listening:
    """How to read one machine's output."""

    program: str = QEMU
    is_query: bool = False
    # Whether --do was given. The log shows it too, if it came from elsewhere.
    in_monitor: bool = False
    # How long the machine has to power off after the last end line.
    linger_seconds: float = 0
    tokens: tuple[str, ...] = ()


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    detail: str
    seconds: float
    notes: tuple[str, ...] = ()
    # The tests that failed, and that --known excused.
    excused: tuple[str, ...] = ()
    reached_plumb: bool = True
    # A command of --do failed, though no test did. It may be mistyped.
    command_failed: bool = False


def is_query(options: Sequence[str]) -> bool:
    return not QUERIES.isdisjoint(options)


def seconds_in(options: Sequence[str], name: str, default: float) -> float:
    """The time that the last such option gives."""
    times = re.findall(rf"(?:^| ){name}=(\d+(?:\.\d*)?)([smh]?)(?=[ ;]|$)",
                       " ".join(options))
    if not times:
        return default
    amount, unit = times[-1]
    return float(amount) * {"m": 60, "h": 3600}.get(unit, 1)


def delivery_seconds(options: Sequence[str]) -> float:
    """How long the image may need after its end line, to send its reports."""
    if not re.search("(?:^| )--report=", " ".join(options)):
        return 0
    return seconds_in(options, "--net-wait", DELIVERY_SECONDS) + EXIT_SECONDS


def with_defaults(options: Sequence[str],
                  grants: Sequence[str] = (WINDOW_GRANT, NVME_GRANT)
                  ) -> list[str]:
    """Adds the devices' grants and a power-off, unless the user chose."""
    if is_query(options):
        # No end line follows the text, so only QEMU's exit shows its end.
        options = [each for each in options
                   if each not in ("--finish=halt", "--finish=return")]
    given = {option.partition("=")[0] for option in options}
    defaults = [each for each in (*grants, POWER_OFF)
                if each.partition("=")[0] not in given]
    return [*defaults, *options]


class Follower:
    """Shows a machine's log, and judges it."""

    def __init__(self, display: Display, listening: Listening) -> None:
        self.display, self.listening = display, listening
        self.report = Report()
        # Those that the monitor's `run` commands made, before `report`.
        self.earlier: list[Report] = []
        self.in_monitor = listening.in_monitor
        self.answered = False

    @property
    def is_over(self) -> bool:
        """The monitor's log ends with a run of its own."""
        names = [each.name for each in self.report.results]
        return bool(self.report.end) and (
            not self.in_monitor or names in ([], [MONITOR_RESULT]))

    def take(self, raw: bytes) -> None:
        line = clean(raw)
        is_of_the_run = self.report.feed(line) or bool(END.fullmatch(line))
        if tokens := self.listening.tokens:
            raw = hide_tokens(raw.decode("latin-1"), tokens,
                              is_of_the_run).encode("latin-1")
            line = hide_tokens(line, tokens, is_of_the_run)
        self.display.serial(raw, line)
        self.answered |= bool(line) and not FIRMWARE_BANNER.match(line)
        self.in_monitor |= (self.report.exists and not self.report.end
                            and line.startswith(MONITOR_PROMPT))
        if self.report.end and not self.is_over:
            self.earlier.append(self.report)
            self.report = Report()

    def conclude(self, seconds: float, cut_short_by: str | None) -> Conclusion:
        runs = [*self.earlier, self.report]
        verdict = max(each.verdict for each in runs)
        details = [f"run {number}: {each.describe()}"
                   for number, each in enumerate(self.earlier, start=1)
                   if each.verdict is not Verdict.PASSED]
        details.append(self.report.describe()
                       if self.report.started or self.is_over
                       or not self.earlier else "the monitor did not finish")
        if cut_short_by:
            verdict = Verdict.INCOMPLETE
            details.append(hide_tokens(cut_short_by, self.listening.tokens))
        return Conclusion(
            verdict, "; ".join(details), seconds,
            excused=tuple(name for each in runs
                          for name in each.names(Outcome.KNOWN)),
            reached_plumb=any(each.exists for each in runs),
            command_failed=(self.in_monitor and verdict is Verdict.FAILED
                            and not any(
                                each.has_failed for each in self.earlier)))


def describe_exit(status: int | None, program: str = QEMU) -> str:
    if status is None:
        return f"{program} closed the serial port"
    if status == 0:
        return ("the machine powered off or reset" if program == QEMU
                else f"{program} exited with status 0")
    return (f"{program} was killed by signal {-status}" if status < 0
            else f"{program} exited with status {status}")


def follow(qemu: Qemu, follower: Follower, seconds: float
           ) -> tuple[int | None, str | None]:
    """Reads to the last end line. If there is none, it gives any exit status,
    and what happened instead."""
    try:
        for raw in qemu.lines(seconds):
            follower.take(raw)
            # The machine may stay up, as it does with --finish=halt.
            if follower.is_over:
                qemu.wait(follower.listening.linger_seconds)
                return None, None
    except DeadlineError as error:
        return None, str(error)
    status = qemu.wait(EXIT_SECONDS)
    return status, describe_exit(status, follower.listening.program)


def run(command: Sequence[str], display: Display, seconds: float,
        listening: Listening = Listening(),
        variables: Mapping[str, str] | None = None) -> Conclusion:
    start = time.monotonic()
    follower = Follower(display, listening)
    with Qemu(command, whole_group=True, variables=variables) as qemu:
        status, trouble = follow(qemu, follower, seconds)
        # Read first, as a program that is stopped may complain of that.
        messages = qemu.messages() if trouble else ""
        qemu.stop()
        # Whatever came after the end line, or had no line ending.
        with suppress(DeadlineError):
            for raw in qemu.lines(EXIT_SECONDS):
                follower.take(raw)
    seconds = time.monotonic() - start
    if (listening.is_query and follower.answered and status == 0
            and not follower.report.started):
        return Conclusion(Verdict.PASSED, "no tests were asked for", seconds)
    if messages and (status != 0 or listening.program != QEMU):
        trouble = f"{trouble}: {messages}"
    return follower.conclude(seconds, trouble)
