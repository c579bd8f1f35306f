"""Runs gdb-multiarch scripts against QEMU's stub."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from plumblib.errors import DeadlineError


class GdbError(Exception):
    """A command in a script failed."""


def load_symbols(elf: Path, image_base: int) -> str:
    """The command that loads plumb.elf where firmware put the image."""
    return f"symbol-file -o {image_base:#x} {elf}"


def run_script(socket: Path, commands: Sequence[str], seconds: float,
               resume: bool = True) -> str:
    """Attaching stops the machine; afterwards it runs on, if `resume`."""
    # Unlike separate -ex options, a script stops at its first error.
    script = socket.with_suffix(".script")
    script.write_text("\n".join([
        "set confirm off", "set width 0", f"set remotetimeout {int(seconds)}",
        f"target remote {socket}", *commands,
        "detach" if resume else "disconnect", ""]))
    try:
        process = subprocess.run(
            ["gdb-multiarch", "-nx", "-batch", "-x", script],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        output = (error.output or b"").decode(errors="replace")
        raise DeadlineError(
            f"gdb still ran after {seconds:g} s:\n{output}") from None
    output = process.stdout.decode(errors="replace")
    if process.returncode != 0:
        raise GdbError(
            f"gdb exited with status {process.returncode}:\n{output}")
    return output
