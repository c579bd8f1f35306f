"""One booted machine, with its serial port, monitor and debugger."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from plumblib.errors import DeadlineError
from plumblib.log import ktap
from plumblib.log.logfile import clean
from plumblib.vm.machine import Machine
from plumblib.vm.qemu import Qemu

from .gdb import run_script
from .qmp import Qmp

# Generous, because the tests share two cores.
WAIT_SECONDS = 120
POLL_SECONDS = 0.02


class GuestError(Exception):
    """The machine ended before it did what was awaited."""


class Guest:
    in_use: list["Guest"] = []

    def __init__(self, machine: Machine, boot: Sequence[str]) -> None:
        self.machine = machine
        self._ends_read = 0
        with ExitStack() as stack:
            # Not pytest's folder, whose name can be too long for a socket.
            self._sockets = Path(stack.enter_context(
                tempfile.TemporaryDirectory(prefix="plumb-")))
            self.qemu = stack.enter_context(Qemu(machine.command([
                *boot,
                "-qmp", f"unix:{self._sockets}/qmp,server=on,wait=off",
                "-gdb", f"unix:{self._sockets}/gdb,server=on,wait=off"])))
            self.in_use.append(self)
            stack.callback(self.in_use.remove, self)
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    @property
    def serial(self) -> bytes:
        """The raw log so far."""
        return self.qemu.serial

    @property
    def text(self) -> str:
        """The log so far, without escape codes or carriage returns."""
        return "".join(
            clean(line) + "\n" for line in self.serial.splitlines())

    @property
    def report(self) -> ktap.Report:
        """The first run in the log so far."""
        return ktap.parse(self.serial)

    def _ended(self, awaited: str) -> GuestError:
        return GuestError(
            f"QEMU exited with status {self.qemu.wait(WAIT_SECONDS)} before "
            f"{awaited}\n{self.qemu.messages()}\n{self.text}")

    def wait_for(self, pattern: str | re.Pattern[str],
                 seconds: float = WAIT_SECONDS) -> re.Match[str]:
        """Reads on to the next whole line in which the pattern is found."""
        awaited = f"a line matched {re.compile(pattern).pattern!r}"
        try:
            for line in self.qemu.lines(seconds):
                text = clean(line)
                self._ends_read += bool(ktap.END.fullmatch(text))
                if match := re.search(pattern, text):
                    return match
        except DeadlineError as error:
            raise DeadlineError(
                f"{error} before {awaited}\n{self.text}") from None
        raise self._ended(awaited)

    def wait_for_report(self, seconds: float = WAIT_SECONDS) -> ktap.Report:
        """Reads on to the next end line, and gives the run that it ends."""
        self.wait_for(f"^{ktap.END.pattern}$", seconds)
        ended = [run for run in ktap.parse_runs(self.serial) if run.end]
        return ended[self._ends_read - 1]

    def wait_for_exit(self, seconds: float = WAIT_SECONDS) -> None:
        """Waits for a power-off or a reset."""
        status = self.qemu.wait(seconds)
        if status is None:
            raise DeadlineError(f"the machine still ran after {seconds:g} s")
        if status != 0:
            raise self._ended("a power-off")

    @cached_property
    def qmp(self) -> Qmp:
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                qmp = Qmp(self._sockets / "qmp")
            except (FileNotFoundError, ConnectionError):
                if self.qemu.wait(POLL_SECONDS) is not None:
                    raise self._ended("its monitor answered") from None
            else:
                self._cleanup.callback(qmp.close)
                return qmp
        raise DeadlineError(f"QEMU had no monitor after {WAIT_SECONDS} s")

    def gdb(self, *commands: str, resume: bool = True,
            seconds: float = WAIT_SECONDS) -> str:
        """Runs a script, and gives its output."""
        # The monitor answers only once QEMU has opened all its sockets.
        self.qmp.execute("query-status")
        return run_script(self._sockets / "gdb", commands, seconds, resume)
