"""Reads binutils' listings of a program's code and call frame information."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
COMMENT = re.compile(r"//.*|\s# .*")
BRANCH = re.compile(r"(\S+) (?:.*, )?([0-9a-f]+) <(.*)>")
RECORD = re.compile(
    r"(\w+) \w+ \w+ (?:CIE|FDE cie=(\w+) pc=(\w+)\.\.(\w+))")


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


@dataclass(frozen=True)
class Rules:
    """How to find the caller. Registers go by their DWARF numbers."""

    # None where an expression gives the canonical frame address.
    cfa_register: int | None = None
    cfa_offset: int = 0
    # Offsets from that address; None for a register that is lost, or kept in
    # some other way. A register that is not here still has its value.
    saved: dict[int, int | None] = field(default_factory=dict)

    def after(self, operation: str, operands: str, initial: "Rules"
              ) -> "Rules":
        bare = re.sub(r"\(.*?\)", "", operands)
        numbers = [int(each) for each in re.findall(r"-?\d+", bare)]
        saved = dict(self.saved)
        match operation.removesuffix("_sf").removesuffix("_extended"):
            case "def_cfa":
                return Rules(numbers[0], numbers[1], saved)
            case "def_cfa_register":
                return replace(self, cfa_register=numbers[0])
            case "def_cfa_offset":
                return replace(self, cfa_offset=numbers[0])
            case "def_cfa_expression":
                return replace(self, cfa_register=None)
            case "offset":
                saved[numbers[0]] = numbers[1]
            case "restore" if numbers[0] in initial.saved:
                saved[numbers[0]] = initial.saved[numbers[0]]
            case "restore" | "same_value":
                saved.pop(numbers[0], None)
            case ("undefined" | "register" | "expression" | "val_offset"
                  | "val_expression"):
                saved[numbers[0]] = None
        return replace(self, saved=saved)


class Description(NamedTuple):
    """One function's rules. Each holds from its address up to the next."""

    start: int
    end: int
    rows: dict[int, Rules]


def descriptions(frames: str) -> Iterator[Description]:
    """From `readelf --debug-dump=frames`."""
    initials: dict[str, Rules] = {}
    for record in re.split(r"\n(?=[0-9a-f]{8} )", frames):
        header = RECORD.match(record)
        if not header:
            continue
        name, common, start, end = header.groups()
        rules = initial = initials[common] if common else Rules()
        address = first = int(start or "0", 16)
        rows = {}
        remembered = []
        for operation, operands in re.findall(r"DW_CFA_(\w+):?(.*)", record):
            if operation.startswith("advance_loc"):
                rows[address] = rules
                address = int(operands.split()[-1], 16)
            elif operation == "remember_state":
                remembered.append(rules)
            elif operation == "restore_state":
                rules = remembered.pop()
            elif operation != "nop":
                rules = rules.after(operation, operands, initial)
        if not common:
            initials[name] = rules
        # The linker leaves the functions that it dropped at address 0.
        elif first:
            yield Description(first, int(end, 16), {**rows, address: rules})
