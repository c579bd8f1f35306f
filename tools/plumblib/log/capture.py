"""Finds the image's lines in what a lab's loggers and terminals made of them.

A line's prefix, less its timestamps, tells which machine wrote it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import UsageError
from .logfile import BANNER, BANNER_START, find_banner, split_lines

LAVA_ENTRY = re.compile(r"""- \{["']?(?:dt|lvl)["']?: """)

# How each of the image's lines begins. Syslog's tag is "plumb: " too.
START = r"#(?: |$)|not ok\b|ok \d|1\.\.\d+ *$|KTAP version |Bail out!"
OPENING = re.compile(
    rf"(?<![^\s\]>|:)])(?:{START}|plumb: (?!{START}|plumb: ))")
# These open like notes, but are the rest of a result.
DIRECTIVES = ("# SKIP", "# XFAIL")
OWN_LINES = ("# ", *(f"ok {digit}" for digit in "123456789"))
MAX_PREFIX_CHARACTERS = 200

# What varies within one machine's prefixes. An address or a name never counts.
STAMP = re.compile(r"""
    (?<![\w.:-]) (?:
        (?: \d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T_\ ]+
          | (?:(?:mon|tue|wed|thu|fri|sat|sun)\ )?[a-z]{3}\ +\d\d?\ + )?
        \d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d|\ [AP]M)?
      | \d{4}[-/]\d\d[-/]\d\d
      | \d+[.,]\d+s?
      | \d{6,}(?:[T_-]\d{6}Z?)?
      | (?:user\.)?(?:info|err|error)
    ) (?![\w.-]|:\w)
  | ^\ *\d+\t""", re.VERBOSE | re.IGNORECASE)
PADDING = re.compile(r"[\s\[\]()]+")
SYSLOG = re.compile(r"([0-9a-f-]{17}) plumb[ \[]([0-9a-f]{16})"
                    r'(?:.*sequenceId="(\d{1,10})")?')
# Stands for a part of a log that its receiver never got.
GAP = "# PLUMB GAP "

TERMINAL_WIDTHS = (80, 100, 120, 128, 132, 160, 200, 240)
CURVE = re.compile(r"# (?:CURVE |.* pages:ns)")
POINTS = re.compile(r"[\d.=: ]+")


class Line(NamedTuple):
    """`source` is the same for all of one machine's lines, and often empty."""

    source: str
    text: str


def lava_console(entry: str, number: int) -> Iterator[str]:
    """Only the messages of the level `target` come from the machine."""
    try:
        import yaml  # type: ignore[import]
    except ImportError:
        raise UsageError("LAVA's log is YAML: install the Debian package "
                         "python3-yaml") from None
    try:
        fields, = yaml.load(entry, yaml.BaseLoader)
    except yaml.YAMLError:
        raise UsageError(f"line {number} is damaged: it starts like an entry "
                         "of LAVA's log, but is not YAML") from None
    if fields.get("lvl") == "target" and isinstance(fields.get("msg"), str):
        yield from split_lines([fields["msg"].encode(errors="replace"), b"\n"])


def without_lava(lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, start=1):
        if LAVA_ENTRY.match(line):
            yield from lava_console(line, number)
        else:
            yield line


def source_of(prefix: str) -> str:
    if not prefix:
        return ""
    if match := SYSLOG.search(prefix):
        return match[1]
    return PADDING.sub(" ", STAMP.sub("", prefix)).strip()


def find_start(line: str) -> int | None:
    """Where the image's own text begins, if the line has any."""
    if (start := find_banner(line)) is not None:
        return start
    match = OPENING.search(line)
    if match and match.start() <= MAX_PREFIX_CHARACTERS:
        return match.start()
    return None


@dataclass
class Terminal:
    """Rejoins one machine's lines, which its terminal may have wrapped."""

    width: int | None = None
    longest: int = 0
    # The latest line, its last row's length, and the length of its prefix.
    text: str = ""
    row: int = 0
    margin: int = 0

    def hold(self, text: str, margin: int) -> None:
        self.text, self.row, self.margin = text, len(text), margin
        if BANNER_START.match(text):
            self.width, self.longest = None, 0
        self.longest = max(self.longest, self.row)
        if self.width and self.row > self.width:
            self.width = None

    def _is_cut(self, tail: str) -> bool:
        if self.width and self.row in (self.width - 1, self.width):
            return True
        if BANNER_START.match(self.text):
            return not BANNER.match(self.text) or bool(
                re.fullmatch("[x0-9a-f]+ *", tail))
        return self.row == self.longest and self.row in TERMINAL_WIDTHS or (
            bool(CURVE.match(self.text) and POINTS.fullmatch(tail)))

    def join(self, tail: str) -> bool:
        """False if `tail` is not the rest of the latest line."""
        if not self.text or not self._is_cut(tail) or (
                OPENING.match(tail) and not tail.startswith(DIRECTIVES)):
            return False
        if self.row == self.longest:
            self.width = self.width or self.row
        # A logger may have stripped a space from the row's end.
        self.text += " " + tail if self.row + 1 == self.width else tail
        self.row = len(tail)
        return True

    def release(self) -> list[str]:
        text, self.text = self.text, ""
        return [text.rstrip()] if text else []


class Capture:
    def __init__(self) -> None:
        self._terminals = {"": Terminal()}
        # By machine: the run and the number of its latest syslog message.
        self._sequences: dict[str, tuple[str, int]] = {}

    def _release(self, source: str) -> list[Line]:
        return [Line(source, text)
                for text in self._terminals[source].release()]

    def _adopt_banner(self, source: str) -> list[Line]:
        """A prompt before a banner makes its prefix longer than its run's."""
        for other, terminal in self._terminals.items():
            if (other != source and other.startswith(source)
                    and BANNER_START.match(terminal.text)):
                self._terminals.setdefault(source, Terminal())
                rest = self._release(source)
                self._terminals[source] = self._terminals.pop(other)
                return rest
        return []

    def _messages_lost(self, prefix: str) -> int:
        """By syslog's sequence numbers. It is -1 for a duplicate."""
        match = SYSLOG.search(prefix)
        if not (match and match[3]):
            return 0
        machine, run, number = match[1], match[2], int(match[3])
        last_run, last = self._sequences.get(machine, (run, number - 1))
        if run == last_run and number <= last:
            return -1
        self._sequences[machine] = run, number
        return number - last - 1 if run == last_run else 0

    def _take_tail(self, line: str) -> bool:
        """A row has its line's prefix, or none if it was wrapped later."""
        for source, terminal in self._terminals.items():
            margin = terminal.margin
            if source_of(line[:margin]) == source and terminal.join(
                    line[margin:]):
                return True
        return any(CURVE.match(each.text) and POINTS.fullmatch(line)
                   and each.join(line) for each in self._terminals.values())

    def take(self, line: str) -> Iterator[Line]:
        # The usual line: it has no prefix, and no other machine is in the log.
        if (line.startswith(OWN_LINES) and len(self._terminals) == 1
                and not line.startswith(DIRECTIVES) and "# Plumb" not in line):
            yield from self._release("")
            self._terminals[""].hold(line, 0)
            return
        start = find_start(line)
        prefix, text = line[:start or 0], line[start or 0:]
        source = source_of(prefix)
        is_plain = (start is not None and source in self._terminals
                    and not text.startswith(DIRECTIVES))
        if not line.strip() or (not is_plain and self._take_tail(line)):
            return
        if start is None:
            yield from self._release("")
            yield Line("", line.rstrip())
            return
        if (lost := self._messages_lost(prefix)) < 0:
            return
        if BANNER_START.match(text):
            self._terminals.setdefault(source, Terminal())
        else:
            yield from self._adopt_banner(source)
        if source in self._terminals:
            yield from self._release(source)
        if lost:
            yield Line(source, f"{GAP}lines={lost}")
        if source in self._terminals:
            self._terminals[source].hold(text, start)
        else:
            yield Line(source, text.rstrip())

    def finish(self) -> Iterator[Line]:
        for source in self._terminals:
            yield from self._release(source)


def console_lines(lines: Iterable[str]) -> Iterator[Line]:
    """Blank lines are left out. Firmware's lines have no source."""
    capture = Capture()
    for line in without_lava(lines):
        yield from capture.take(line)
    yield from capture.finish()
