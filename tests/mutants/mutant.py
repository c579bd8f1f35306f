"""Reads the catalogue, and says what counts as a catch."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from plumblib.log.ktap import Outcome

from .stages import Finding, Stage, stage_named
from .tree import Edit

FOLDER = Path(__file__).with_name("catalogue")


@dataclass(frozen=True)
class Mutant:
    name: str
    edit: Edit
    stages: tuple[Stage, ...]
    test: str
    # A regular expression, to be found in what the failing test prints.
    says: str

    def objection(self, findings: Sequence[Finding]) -> str | None:
        """Why this is no catch, or None if it is one."""
        own = [each for each in findings if each.test == self.test]
        failed = [each for each in own if each.outcome is Outcome.FAIL]
        if not own:
            return f"{self.test} did not run"
        if not failed:
            return f"{self.test} did not fail"
        return next((f"{self.test} failed without saying {self.says!r}:\n"
                     f"{each.words}" for each in failed
                     if not re.search(self.says, each.words)), None)


def read_area(file: Path) -> Iterator[Mutant]:
    for name, entry in tomllib.loads(file.read_text()).items():
        yield Mutant(
            f"{file.stem}.{name}",
            Edit(entry["file"], entry["old"], entry["new"]),
            tuple(map(stage_named, entry["on"].split())),
            entry["test"], entry["says"])


CATALOGUE = {mutant.name: mutant for file in sorted(FOLDER.glob("*.toml"))
             for mutant in read_area(file)}
