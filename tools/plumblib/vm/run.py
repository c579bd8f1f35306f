"""Boots an image and follows its log to a verdict."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import DeadlineError
from ..log.ktap import Outcome, Report, Verdict
from ..log.logfile import clean
from .display import FIRMWARE_BANNER, Display
from .machine import NVME_GRANT, WINDOW_GRANT
from .qemu import Qemu

# With these the image prints some text instead of running tests.
QUERIES = {"--help", "--version", "--list"}
EXIT_SECONDS = 2
# The default of --net-wait, which limits how long the image tries to deliver.
DELIVERY_SECONDS = 60


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    detail: str
    seconds: float
    notes: tuple[str, ...] = ()
    # The tests that failed, and that --known excused.
    excused: tuple[str, ...] = ()


def is_query(options: Sequence[str]) -> bool:
    return not QUERIES.isdisjoint(options)


def seconds_in(options: Sequence[str], name: str, default: float) -> float:
    """The time that the last such option gives."""
    times = re.findall(rf"(?:^| ){name}=(\d+(?:\.\d*)?)([smh]?)(?= |$)",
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


def with_defaults(options: Sequence[str]) -> list[str]:
    """Adds the devices' grants and a power-off, unless the user chose."""
    if is_query(options):
        # No end line follows the text, so only QEMU's exit shows its end.
        options = [each for each in options
                   if each not in ("--finish=halt", "--finish=return")]
    given = {option.partition("=")[0] for option in options}
    defaults = [
        each for each in (WINDOW_GRANT, NVME_GRANT, "--finish=poweroff")
        if each.partition("=")[0] not in given]
    return [*defaults, *options]


def describe_exit(qemu: Qemu, status: int | None) -> str:
    if status is None:
        return "QEMU closed the serial port"
    if status == 0:
        return "the machine powered off or reset"
    cause = (f"was killed by signal {-status}" if status < 0
             else f"exited with status {status}")
    return ": ".join(filter(None, [f"QEMU {cause}", qemu.messages()]))


def follow(qemu: Qemu, display: Display, report: Report, seconds: float,
           query: bool) -> tuple[Verdict, str] | None:
    """Reads to the end line. If there is none, it gives the conclusion."""
    answered = False
    try:
        for raw in qemu.lines(seconds):
            line = clean(raw)
            display.serial(raw, line)
            report.feed(line)
            answered |= bool(line) and not FIRMWARE_BANNER.match(line)
            # The machine may stay up, as it does with --finish=halt.
            if report.end:
                return None
    except DeadlineError as error:
        return Verdict.INCOMPLETE, f"{report.describe()}; {error}"

    status = qemu.wait(EXIT_SECONDS)
    if query and answered and status == 0 and not report.started:
        return Verdict.PASSED, "no tests were asked for"
    return (Verdict.INCOMPLETE,
            f"{report.describe()}; {describe_exit(qemu, status)}")


def run(command: Sequence[str], display: Display, seconds: float, query: bool,
        linger_seconds: float = 0) -> Conclusion:
    """After the end line, the machine has `linger_seconds` to power off."""
    start = time.monotonic()
    report = Report()
    with Qemu(command) as qemu:
        early = follow(qemu, display, report, seconds, query)
        if linger_seconds and not early:
            qemu.wait(linger_seconds)
        # Whatever came after the end line, or had no line ending.
        qemu.stop()
        for raw in qemu.lines(EXIT_SECONDS):
            display.serial(raw, clean(raw))
            report.feed(clean(raw))
    verdict, detail = early or (report.verdict, report.describe())
    return Conclusion(verdict, detail, time.monotonic() - start,
                      excused=tuple(report.names(Outcome.KNOWN)))
