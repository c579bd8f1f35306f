"""Sorts the notes of a --soak run, whose results all come at its end."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

TEST_START = "RUN "
ROUND_START = re.compile(r"ROUND (\d{1,18}) seed=\d+")
TALLY = re.compile(r"SOAK (\S+) rounds=(\d{1,18}) failures=(\d{1,18})")


@dataclass(frozen=True)
class Tally:
    rounds: int
    failures: int


@dataclass
class Soak:
    """Keeps nothing of a round in which a test had nothing to say."""

    rounds: int = 0
    # By test, until its result takes them.
    notes: dict[str, list[str]] = field(
        default_factory=lambda: defaultdict(list))
    tallies: dict[str, Tally] = field(default_factory=dict)
    _round_line: str = ""
    # The test that notes belong to, and whether it has any in this round.
    _test: str | None = None
    _has_notes: bool = False

    @property
    def running(self) -> str | None:
        """The test that had started when the log stopped."""
        return None if self.tallies else self._test

    def steer(self, note: str) -> bool:
        """Takes a note that says whose the next notes are, and no other."""
        if match := ROUND_START.fullmatch(note):
            self.rounds, self._round_line = int(match[1]), note
            self._test = None
        elif note.startswith(TEST_START):
            self._test = note.removeprefix(TEST_START)
            self._has_notes = False
        elif match := TALLY.fullmatch(note):
            self._test, self._has_notes = match[1], True
            self.tallies[match[1]] = Tally(int(match[2]), int(match[3]))
        else:
            return False
        return True

    def keep(self, note: str) -> bool:
        """False for a note that belongs to no test."""
        if self._test is None:
            return False
        if self.rounds > 1 and not self._has_notes:
            self.notes[self._test].append(self._round_line)
        self._has_notes = True
        self.notes[self._test].append(note)
        return True

    def release(self, test: str) -> list[str]:
        """The test's notes from all rounds, as a plain run would log them."""
        self._test = None
        return [TEST_START + test, *self.notes.pop(test, [])]
