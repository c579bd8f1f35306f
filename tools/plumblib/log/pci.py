"""Reads a log's PCI inventory back into functions, and names them."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

ADDRESS = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
RECORD = re.compile(rf"PCI +({ADDRESS}) ([a-z-]+)((?: [\w-]+=\S+)*)")
NAME_FILES = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids")
MAX_DEPTH = 16


@dataclass
class Function:
    address: str
    # By names such as "link" or, where there is an index, "bar2".
    records: dict[str, dict[str, str]] = field(default_factory=dict)

    def get(self, record: str, key: str) -> str:
        return self.records.get(record, {}).get(key, "")

    @property
    def link(self) -> str:
        if "link" not in self.records:
            return ""
        now, best = (f"{self.get('link', f'{prefix}speed')} GT/s "
                     f"x{self.get('link', f'{prefix}width')}"
                     for prefix in ("", "max-"))
        return now if now == best else f"{now} (of {best})"

    @property
    def bars(self) -> str:
        return ", ".join(
            f"{name[3:]}: {fields.get('size', '?')} {fields.get('kind', '?')}"
            for name, fields in self.records.items() if name.startswith("bar"))


def read_functions(notes: Iterable[str]) -> dict[str, Function]:
    """By address, in the order printed. A later round replaces an earlier."""
    functions: dict[str, Function] = {}
    for match in filter(None, map(RECORD.fullmatch, notes)):
        address, record, pairs = match.groups()
        fields = {key: value for key, _, value in (
            pair.partition("=") for pair in pairs.split())}
        if record == "function":
            functions[address] = Function(address)
        if address in functions:
            name = record + fields.pop("index", "")
            functions[address].records.setdefault(name, {}).update(fields)
    return functions


def walk(functions: dict[str, Function]) -> Iterator[tuple[int, Function]]:
    """Each function and its depth. The log lists a bridge before its bus."""
    depths: dict[str, int] = {}
    for address, function in functions.items():
        above = depths.get(function.get("function", "parent"), -1)
        depths[address] = min(above + 1, MAX_DEPTH)
        yield depths[address], function


@functools.cache
def known_names() -> dict[str, str]:
    """From lspci's list if this host has it, by "8086:2918" or "C 01:08"."""
    names, group = {}, ""
    path = next(filter(Path.is_file, map(Path, NAME_FILES)), None)
    text = path.read_text("utf-8", errors="replace") if path else ""
    for tab, number, name in re.findall(
            r"^(\t?)((?:C )?[0-9a-f]+)  (.*)", text, re.MULTILINE):
        group = group if tab else number
        names[f"{group}:{number}" if tab else number] = name
    return names


def name_of(function: Function) -> str:
    names, code = known_names(), function.get("function", "class")
    return (names.get(function.get("function", "id"))
            or names.get(f"C {code[:2]}:{code[2:4]}") or f"class {code}")
