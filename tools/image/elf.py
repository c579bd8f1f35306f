"""What the build and the tests ask of an ELF file, as pyelftools reads it."""

from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.dwarf import callframe
from elftools.elf.elffile import ELFFile

# pyelftools 0.29 rebuilds its parsers for each function's call frame
# information, which would add twenty seconds to every link.
callframe.DWARFStructs = cache(callframe.DWARFStructs)


class BuildError(Exception):
    """The linked file breaks a rule that the image depends on."""


class Symbol(NamedTuple):
    name: str
    address: int
    is_function: bool


# A row of DWARF's call frame table: "cfa", and a rule for each register.
Rules = dict[str | int, Any]


class Description(NamedTuple):
    """One function's rules. Each holds from its address up to the next."""

    start: int
    end: int
    rows: dict[int, Rules]


class Elf:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.file = ELFFile(BytesIO(path.read_bytes()))
            self.loads = list(self.file.iter_segments("PT_LOAD"))
        except ELFError as error:
            raise BuildError(f"{path} is not an ELF file: {error}") from error

    def symbols(self) -> list[Symbol]:
        """The defined symbols."""
        return [Symbol(each.name, each["st_value"],
                       each["st_info"]["type"] == "STT_FUNC")
                for table in self.file.iter_sections("SHT_SYMTAB")
                for each in table.iter_symbols()
                if each["st_shndx"] != "SHN_UNDEF"]

    def relocations(self) -> list[tuple[int, int]]:
        """The address and the type of each."""
        return [(each["r_offset"], each["r_info_type"])
                for table in self.file.iter_sections("SHT_RELA")
                for each in table.iter_relocations()]

    def build_id(self) -> bytes:
        for section in self.file.iter_sections("SHT_NOTE"):
            for note in section.iter_notes():
                if note["n_type"] == "NT_GNU_BUILD_ID":
                    return bytes.fromhex(note["n_desc"])
        raise BuildError(f"{self.path} has no build ID")

    def descriptions(self) -> Iterator[Description]:
        for entry in self.file.get_dwarf_info().CFI_entries():
            # The linker leaves the functions that it dropped at address 0.
            if isinstance(entry, callframe.FDE) and entry["initial_location"]:
                start = entry["initial_location"]
                yield Description(start, start + entry["address_range"], {
                    row["pc"]: row for row in entry.get_decoded().table})
