"""Reads what qualifies a verdict: warnings, and what was not checked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .ktap import Outcome, Result, list_names
from .measurements import REPETITION
from .pci import ADDRESS

WARNING = re.compile(r"WARN (.+?) ([^\s:]+): (.*)")
NOT_CHECKED = re.compile(r"not checked: (.+?)(?:: (.*))?")
MOST_NAMES = 4


@dataclass(frozen=True)
class Finding:
    subject: str
    # The subject if it is a PCI function, or else empty.
    address: str
    kind: str
    text: str


@dataclass(frozen=True)
class Gap:
    what: str
    why: str


def read_findings(notes: Iterable[str]) -> list[Finding]:
    return list(dict.fromkeys(
        Finding(match[1], match[1] if re.fullmatch(ADDRESS, match[1]) else "",
                match[2], match[3])
        for match in filter(None, map(WARNING.fullmatch, notes))))


def suite_of(result: Result) -> str:
    return result.name.partition(".")[0]


def group_skips(results: Sequence[Result]) -> Iterator[Gap]:
    """One for each reason. A suite that was skipped whole is named once."""
    sizes = Counter(map(suite_of, results))
    by_reason = defaultdict(list)
    for result in results:
        if result.outcome is Outcome.SKIP:
            by_reason[result.reason].append(result)
    for reason, skips in by_reason.items():
        skipped = Counter(map(suite_of, skips))
        names = dict.fromkeys(
            f"{suite}.*" if 1 < skipped[suite] == sizes[suite]
            else REPETITION.sub("", each.name)
            for each, suite in zip(skips, map(suite_of, skips)))
        yield Gap(list_names(list(names), MOST_NAMES), reason)


def read_gaps(notes: Iterable[str], results: Sequence[Result]) -> list[Gap]:
    """As the image states them or, if it does not, from the skips."""
    stated = [Gap(*match.groups(""))
              for match in filter(None, map(NOT_CHECKED.fullmatch, notes))]
    return stated or list(group_skips(results))
