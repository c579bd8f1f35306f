"""Holds a machine for gdb, with the image's symbols at the right address."""

import argparse
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..errors import DeadlineError, UsageError
from ..log.logfile import BANNER, clean
from .display import Display
from .machine import option_value
from .qemu import Qemu

# The stub gives full control of QEMU, so it never faces a network.
LOOPBACK = "127.0.0.1"
DEBUG_SECONDS = 8 * 3600


def port(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,4}", text) or int(text) > 65535:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a port from 1 to 65535")
    return int(text)


def add_gdb_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--gdb", type=port, metavar="PORT", nargs="?", const=0,
        help=f"wait for gdb, on a Unix socket or that port of {LOOPBACK}")


def find_base(command: Sequence[str], seconds: float) -> str:
    """Firmware loads the image at the same address in each boot, but tells
    nobody. So a first boot runs until the image itself says where."""
    with Qemu(command, whole_group=True) as qemu:
        try:
            for line in qemu.lines(seconds):
                if banner := BANNER.match(clean(line)):
                    return banner[4]
        except DeadlineError:
            pass
        qemu.stop()
        raise UsageError(": ".join(filter(None, [
            "--gdb: the image did not print its address", qemu.messages()])))


def hold_for_gdb(command: Sequence[str], image: Path, tcp_port: int,
                 folder: Path, display: Display, seconds: float) -> list[str]:
    """Says how to attach, and gives the command with a stub that waits."""
    if tcp_port:
        target = f"{LOOPBACK}:{tcp_port}"
        address = f"host={LOOPBACK},port={tcp_port},nodelay=on"
    else:
        target = str(folder / "gdb")
        address = f"path={option_value(folder / 'gdb')}"
    elf = image.absolute().with_suffix(".elf")
    display.heading("booting once, to learn the image's address")
    base = find_base(command, seconds)
    display.heading("the machine waits for: " + shlex.join([
        "gdb-multiarch", "-ex", f'symbol-file -o {base} "{elf}"',
        "-ex", f"target remote {target}", "-ex", "hbreak efi_main",
        "-ex", "continue"]))
    return [*command, "-S", "-gdb", "chardev:stub",
            "-chardev", f"socket,id=stub,server=on,wait=off,{address}"]
