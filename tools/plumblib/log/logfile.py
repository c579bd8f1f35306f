"""Turns a capture, however it was made, into the lines that the image wrote.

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
ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
MARK = re.compile(rb"\xff\xfe|\xfe\xff|\xef\xbb\xbf")
CONTROLS = bytes([*range(9), *range(10, 32), 127])
NOISE = bytes(range(128, 256))
# Inside a line, noise may stand for a digit, so it must leave a trace.
VISIBLE = bytes.maketrans(NOISE, b"?" * len(NOISE))

BANNER = re.compile(r"# Plumb (\S+) (\w+) build-id=([0-9a-f]+) base=(\w*)")
# Marks a line of an earlier run, which the image found in RAM.
RECOVERED = "# |"
LAST_LINE = "# PLUMB END "

# How each of the image's lines begins, and what a logger may put before it.
OPENING = re.compile(
    r"(?<![^\s\]>|:)])(?:#(?: |$)|(?:not )?ok \d|1\.\.\d+$|KTAP version |"
    r"plumb: (?!#|(?:not )?ok \d|1\.\.\d|KTAP ))")
TIMESTAMP = re.compile(r"\d:\d\d|\d[.,]\d|\d{6}")
MAX_STAMP_CHARACTERS = 100


def without_prefix(text: str) -> str:
    """Drops a logger's timestamp, or a prompt before the banner."""
    opening = OPENING.search(text)
    if opening and opening.start() <= MAX_STAMP_CHARACTERS and (
            TIMESTAMP.search(text, 0, opening.start())):
        text = text[opening.start():]
    if banner := BANNER.search(text):
        if RECOVERED not in text[:banner.start()]:
            return text[banner.start():]
    return text


def clean(line: bytes) -> str:
    """A line without what consoles and loggers add to it."""
    plain = ESCAPE.sub(b"", line.replace(b"\0", b"")[-MAX_LINE_BYTES:])
    plain = MARK.sub(b"", plain).lstrip(NOISE).translate(VISIBLE, CONTROLS)
    return without_prefix(plain.decode().rstrip())


def split_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """A last line without an ending is left out, since its numbers may have
    lost digits. The end line is not: the results vouch for its numbers."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk.replace(b"\0", b"")
        # The next chunk may hold the LF that belongs to a final CR.
        body = data.rstrip(b"\r")
        *lines, rest = ENDING.split(body)
        rest = rest[-MAX_LINE_BYTES:] + data[len(body):][:1]
        yield from map(clean, lines)
    if rest.endswith(b"\r") or clean(rest).startswith(LAST_LINE):
        yield clean(rest)


def read_lines(name: str) -> Iterator[str]:
    """The cleaned lines of a file, or for "-" of standard input."""
    try:
        with open(0 if name == "-" else name, "rb",
                  closefd=name != "-") as file:
            yield from split_lines(iter(lambda: file.read(CHUNK_BYTES), b""))
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
