"""Turns a capture's bytes into lines of printable text.

The image writes ASCII, so no encoding has to be guessed: without its zero
bytes, UCS-2 of either byte order is ASCII too, even in the middle of a file.
"""

import re
from collections.abc import Iterable, Iterator

from ..errors import UsageError

CHUNK_BYTES = 1 << 16
# Eight times the image's longest line. Of a longer one the end is kept,
# because the banner may follow a screen that firmware drew with no newline.
MAX_LINE_BYTES = 4096

# A terminal between the machine and the file may double the CR.
ENDING = re.compile(rb"\r+\n?|\n")
# The image's syslog messages have no line ends, and `nc -ul` adds none.
DATAGRAM = re.compile(rb"<1[14]>1 - [0-9a-f-]{17} plumb ")
ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# A log that was copied from a web page has these.
NO_BREAK_SPACE = "\xa0".encode()
MARK = re.compile(rb"\xff\xfe|\xfe\xff|\xef\xbb\xbf")
PLAIN = re.compile(rb"[ -~]{0,%d}" % MAX_LINE_BYTES)
CONTROLS = bytes([*range(9), *range(10, 32), 127])
NOISE = bytes(range(128, 256))
# Inside a line, noise may stand for a digit, so it must leave a trace.
VISIBLE = bytes.maketrans(NOISE, b"?" * len(NOISE))

BANNER = re.compile(r"# Plumb (\S+) (\w+) build-id=([0-9a-f]+) base=(\w*)")
BANNER_START = re.compile(r"# Plumb \S+ \w+ build-id=")
# Marks a line of an earlier run, which the image found in RAM.
RECOVERED = "# |"
LAST_LINE = "# PLUMB END "


def printable(line: bytes) -> str:
    """A line without what a console adds to it."""
    if PLAIN.fullmatch(line):
        return line.decode()
    plain = ESCAPE.sub(b"", line.replace(b"\0", b"")[-MAX_LINE_BYTES:])
    plain = MARK.sub(b"", plain).replace(NO_BREAK_SPACE, b" ")
    return plain.lstrip(NOISE).translate(VISIBLE, CONTROLS).decode()


def find_banner(text: str) -> int | None:
    """Where a run's banner starts. It may follow a prompt or half a line."""
    match = BANNER_START.search(text)
    if match and RECOVERED not in text[:match.start()]:
        return match.start()
    return None


def clean(line: bytes) -> str:
    """A line that came straight from a serial port, as the image wrote it."""
    text = printable(line)
    return text[find_banner(text):].rstrip()


def split_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """A last line without an ending is left out, since its numbers may have
    lost digits. The end line is not: the results vouch for its numbers."""
    rest = b""
    for chunk in chunks:
        data = DATAGRAM.sub(rb"\n\g<0>", rest + chunk.replace(b"\0", b""))
        # The next chunk may hold the LF that belongs to a final CR.
        body = data.rstrip(b"\r")
        *lines, rest = (ENDING.split(body) if b"\r" in body
                        else body.split(b"\n"))
        rest = rest[-MAX_LINE_BYTES:] + data[len(body):][:1]
        yield from map(printable, lines)
    if rest.endswith(b"\r") or LAST_LINE in printable(rest):
        yield printable(rest)


def read_lines(name: str) -> Iterator[str]:
    """The lines of a file, or for "-" of standard input."""
    try:
        with open(0 if name == "-" else name, "rb",
                  closefd=name != "-") as file:
            yield from split_lines(iter(lambda: file.read(CHUNK_BYTES), b""))
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
