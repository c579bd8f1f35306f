"""Gathers the folded stacks of a log's profiles."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .errors import UsageError
from .ktap import HEADER, NUMBER, RESULT
from .logfile import BANNER

STACK = re.compile(rf"# (FOLDED|FAULTED) ([^;\s]+(?:;[^;\s]+)*) {NUMBER}")
TEST_START = "# RUN "

# Semicolons join the functions, from the outermost in.
Stacks = Counter[str]


@dataclass(frozen=True)
class Entry:
    run: int
    test: str
    is_fault: bool
    stack: str
    count: int


def entries(lines: Iterable[str]) -> Iterator[Entry]:
    """Runs count from 1. A test's name is empty if its start was cut off."""
    run, test, in_preamble = 0, "", False
    for line in lines:
        if BANNER.search(line) or (line == HEADER and not in_preamble):
            run, test, in_preamble = run + 1, "", line != HEADER
        elif line == HEADER or RESULT.fullmatch(line):
            test, in_preamble = "", False
        elif line.startswith(TEST_START):
            run, test = run or 1, line.removeprefix(TEST_START)
        elif (match := STACK.fullmatch(line)) and int(match[3]):
            run = run or 1
            yield Entry(run, test, match[1] == "FAULTED", match[2],
                        int(match[3]))


def gather(lines: Iterable[str], *, faults: bool, pattern: str,
           run: int | None) -> Stacks:
    """Adds up the tests that match, with or without a name's suffixes."""
    found = [each for each in entries(lines) if each.is_fault == faults]
    what = "sampled faults" if faults else "samples"
    if not found:
        raise UsageError(
            f"the log has no {what}; the image takes them with --profile")

    stacks = Stacks()
    for each in found:
        if run in (None, each.run) and (
                fnmatchcase(each.test, pattern)
                or fnmatchcase(each.test, f"{pattern}.*")):
            stacks[each.stack] += each.count
    if not stacks:
        choices = dict.fromkeys(
            f"{each.test or 'a test'} in run {each.run}" for each in found)
        raise UsageError(
            f"no {what} match; the log has them for {', '.join(choices)}")
    return stacks


def fold(stacks: Stacks) -> str:
    return "".join(
        f"{stack} {count}\n" for stack, count in sorted(stacks.items()))
