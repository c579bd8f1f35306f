"""Stock tools that users read a log with."""

import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass

from .lab import Lab

TOOL_SECONDS = 60
FRAME = re.compile(r"  \[(\d+)\] (0x\w{8}) (\w+)\+(0x\w+)")


def prove(log: bytes) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(log)
        return subprocess.run(
            ["prove", "--norc", "-e", "cat", file.name], text=True,
            capture_output=True, timeout=TOOL_SECONDS)


@dataclass(frozen=True)
class Frame:
    address: int
    function: str
    offset: int


def backtrace(notes: Iterable[str]) -> list[Frame]:
    return [Frame(int(match[2], 16), match[3], int(match[4], 16))
            for match in map(FRAME.match, notes) if match]


def addr2line(lab: Lab, addresses: Iterable[int]) -> list[tuple[str, str]]:
    """For each address, its outermost function and the FILE:LINE in that."""
    output = subprocess.check_output(
        [f"{lab.arch}-linux-gnu-addr2line", "-afi", "-e", lab.elf,
         *map(hex, addresses)], text=True, timeout=TOOL_SECONDS)
    answers = [each.splitlines()[-2:] for each in re.split(
        r"^0x\w+$", output, flags=re.MULTILINE)[1:]]
    return [(name.split(".")[0], place.split()[0]) for name, place in answers]
