"""Reads objdump's listing of a program's code."""

import re
from typing import NamedTuple

INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
COMMENT = re.compile(r"//.*|\s# .*")
BRANCH = re.compile(r"(\S+) (?:.*, )?([0-9a-f]+) <(.*)>")


class Instruction(NamedTuple):
    address: int
    text: str

    @property
    def target(self) -> int | None:
        """The address that it names, as a direct jump or call does."""
        match = BRANCH.fullmatch(self.text)
        return int(match[2], 16) if match else None


def instructions(disassembly: str) -> list[Instruction]:
    """From `objdump -d --no-show-raw-insn`, with single spaces."""
    return [
        Instruction(int(address, 16), " ".join(COMMENT.sub("", text).split()))
        for address, text in INSTRUCTION.findall(disassembly)]
