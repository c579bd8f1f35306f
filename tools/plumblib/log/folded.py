"""Gathers the folded stacks of a log's profiles."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..errors import UsageError
from .ktap import NUMBER, Report, split_runs

STACK = re.compile(rf"(FOLDED|FAULTED) ([^;\s]+(?:;[^;\s]+)*) {NUMBER}")
MAX_CHOICES = 100

# Semicolons join the functions, from the outermost in.
Stacks = Counter[str]


@dataclass(frozen=True)
class Entry:
    test: str
    is_fault: bool
    stack: str
    count: int


def entries(report: Report) -> Iterator[Entry]:
    """A test's name is empty if its start was cut off."""
    for test, note in report.notes_by_test():
        if (match := STACK.fullmatch(note)) and int(match[3]):
            yield Entry(test, match[1] == "FAULTED", match[2], int(match[3]))


def gather(lines: Iterable[str], *, faults: bool, pattern: str,
           run: int | None) -> Stacks:
    """Adds up the tests that match, with or without a name's suffixes."""
    stacks = Stacks()
    choices: dict[str, None] = {}
    for number, report in enumerate(split_runs(lines), start=1):
        for each in entries(report):
            if each.is_fault != faults:
                continue
            if len(choices) < MAX_CHOICES:
                choices[f"{each.test or 'a test'} in run {number}"] = None
            if run in (None, number) and (
                    fnmatchcase(each.test, pattern)
                    or fnmatchcase(each.test, f"{pattern}.*")):
                stacks[each.stack] += each.count

    what = "sampled faults" if faults else "samples"
    if not choices:
        raise UsageError(
            f"the log has no {what}; the image takes them with --profile")
    if not stacks:
        raise UsageError(
            f"no {what} match; the log has them for {', '.join(choices)}")
    return stacks


def fold(stacks: Stacks) -> str:
    return "".join(
        f"{stack} {count}\n" for stack, count in sorted(stacks.items()))
