"""Reads the lines of a PCI inventory back into a tree."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

LINE = re.compile(r"PCI ( *)([0-9a-f:.]+) ([a-z-]+)((?: [\w-]+=\S+)*)")
Fields = dict[str, str]


@dataclass
class Function:
    depth: int
    records: dict[str, list[Fields]] = field(
        default_factory=lambda: defaultdict(list))

    def __getitem__(self, record: str) -> Fields:
        """The fields of all records of that kind, together."""
        return {key: value for each in self.records[record]
                for key, value in each.items()}


def parse(lines: Iterable[str]) -> dict[str, Function]:
    """By address, in the order printed. Refuses an irregular line."""
    functions: dict[str, Function] = {}
    path: list[str] = []
    for line in lines:
        if not line.startswith("PCI "):
            continue
        match = LINE.fullmatch(line)
        assert match, line
        indent, address, record, rest = match.groups()
        fields = dict(each.split("=") for each in rest.split())
        if record in ("root", "function"):
            path[len(indent) // 2:] = [address]
        if record == "function":
            assert address not in functions, line
            assert fields["parent"] == path[-2], line
            functions[address] = Function(len(path) - 2)
        if record != "root":
            assert address == path[-1], line
            functions[address].records[record].append(fields)
    return functions


def size(text: str) -> int:
    """The bytes in a size such as 64G."""
    if text.isdigit():
        return int(text)
    return int(text[:-1]) << 10 * ("KMGTPE".index(text[-1]) + 1)
