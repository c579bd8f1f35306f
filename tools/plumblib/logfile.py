"""Reads a saved log, however it was captured."""

import re
import sys
from pathlib import Path

from .errors import UsageError
from .ktap import clean

# Not anchored: on a serial line it may follow firmware's text or a prompt.
BANNER = re.compile(r"# Plumb \S+ (\w+) build-id=([0-9a-f]+) base=")


def to_bytes(log: bytes) -> bytes:
    """The UEFI shell's `>` writes UTF-16, whose mark a cut may have lost."""
    if log.startswith(b"\xff\xfe") or log.count(0) > len(log) // 3:
        for codec in "utf-16-le", "utf-16-be":
            text = log.decode(codec, errors="ignore")
            if "# " in text:
                return text.encode("ascii", errors="ignore")
    return log.removeprefix(b"\xef\xbb\xbf")


def read_lines(name: str) -> list[str]:
    """The cleaned lines of a file, or for "-" of standard input. A last line
    without an ending is left out: its numbers may have lost digits."""
    try:
        log = (sys.stdin.buffer.read() if name == "-"
               else Path(name).read_bytes())
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    # A terminal between the machine and the file may double the CR.
    return [clean(line) for line in re.split(rb"\r*\n|\r", to_bytes(log))[:-1]]
