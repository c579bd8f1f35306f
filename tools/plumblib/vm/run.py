"""Boots an image and follows its log to a verdict."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import DeadlineError
from ..log.ktap import Report, Verdict
from ..log.logfile import clean
from .display import FIRMWARE_BANNER, Display
from .machine import NVME_GRANT, WINDOW_GRANT
from .qemu import Qemu

# With these the image prints some text instead of running tests.
QUERIES = {"--help", "--version", "--list"}
EXIT_SECONDS = 2


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    detail: str
    seconds: float
    notes: tuple[str, ...] = ()


def is_query(options: Sequence[str]) -> bool:
    return not QUERIES.isdisjoint(options)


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


def follow(qemu: Qemu, display: Display, seconds: float, query: bool
           ) -> tuple[Verdict, str]:
    report = Report()
    answered = False
    try:
        for raw in qemu.lines(seconds):
            line = clean(raw)
            display.serial(raw, line)
            report.feed(line)
            answered |= bool(line) and not FIRMWARE_BANNER.match(line)
            # The machine may stay up, as it does with --finish=halt.
            if report.end:
                return report.verdict, report.describe()
    except DeadlineError as error:
        return Verdict.INCOMPLETE, f"{report.describe()}; {error}"

    status = qemu.wait(EXIT_SECONDS)
    if query and answered and status == 0 and not report.started:
        return Verdict.PASSED, "no tests were asked for"
    return (Verdict.INCOMPLETE,
            f"{report.describe()}; {describe_exit(qemu, status)}")


def run(command: Sequence[str], display: Display, seconds: float, query: bool
        ) -> Conclusion:
    start = time.monotonic()
    with Qemu(command) as qemu:
        verdict, detail = follow(qemu, display, seconds, query)
        # Whatever came after the end line, or had no line ending.
        qemu.stop()
        for raw in qemu.lines(EXIT_SECONDS):
            display.serial(raw, clean(raw))
    return Conclusion(verdict, detail, time.monotonic() - start)
