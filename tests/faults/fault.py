"""Reads the catalogue, and says what counts as a find."""

import enum
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plumblib.log.caveats import WARNING
from plumblib.log.ktap import Outcome, Report

FOLDER = Path(__file__).with_name("catalogue")
FAILURE = re.compile(r"FAIL (?:\S+:\d+: )?(.*)")
# Such a failure is about the options, and not the machine.
ALL_SKIPPED = ("none of the chosen tests could run", "no test could use")
# Other warnings come and go with the host's timing.
DESCRIBERS = ("mmu", "iommu", "firmware")


class FaultError(Exception):
    """The faults cannot be planted or judged."""


class Grade(enum.Enum):
    FAILURE = "failure"
    # Enough for a fault that is rightly taken, but misdescribed.
    WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    grade: Grade
    test: str
    cause: str


@dataclass(frozen=True)
class Fault:
    name: str
    what: str
    arch: str
    machine: str
    grade: Grade
    # C code, by the name of its site in sites.toml.
    edits: Mapping[str, str]
    # Written from the architecture's manual, with no sight of the tests.
    blind: bool = False
    soak_seconds: int = 0
    # For the image, beyond those of its machine.
    options: Sequence[str] = ()
    # A pattern for a note of the test that must find it.
    says: str = ""

    def finding(self, report: Report, control: Report) -> Finding | None:
        """The first sign of this fault that the control does not have."""
        usual = {*control.names(Outcome.FAIL), *control.names(Outcome.KNOWN)}
        for result in report.results:
            if result.outcome is not Outcome.FAIL or result.name in usual:
                continue
            cause = next((match[1] for match in map(
                FAILURE.fullmatch, result.notes) if match), result.reason)
            if not cause.startswith(ALL_SKIPPED) and re.search(
                    self.says, "\n".join(result.notes)):
                return Finding(Grade.FAILURE, result.name, cause)
        if self.grade is Grade.WARNING:
            expected = dict(warnings(control))
            return next((finding for kind, finding in warnings(report)
                         if kind not in expected), None)
        return None


def warnings(report: Report) -> Iterator[tuple[tuple[str, str], Finding]]:
    """Each warning of a misdescribed fault, after its subject and kind."""
    for test, note in report.notes_by_test():
        match = WARNING.fullmatch(note)
        if match and match[1] in DESCRIBERS:
            yield (match[1], match[2]), Finding(Grade.WARNING, test, match[3])


def read_subject(file: Path) -> Iterator[Fault]:
    for name, entry in tomllib.loads(file.read_text()).items():
        try:
            yield Fault(f"{file.stem}.{name}", grade=Grade(entry.pop("grade")),
                        edits=entry.pop("edit"), **entry)
        except (KeyError, TypeError, ValueError) as error:
            raise FaultError(f"{file}: [{name}]: {error!r}") from None


CATALOGUE = [fault for file in sorted(FOLDER.glob("*.toml"))
             for fault in read_subject(file)]
