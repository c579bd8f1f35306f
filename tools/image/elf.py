"""Reads the parts of a little-endian ELF64 file that the build needs."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

IDENTITY = b"\x7fELF\x02\x01"
PT_LOAD = 1
PF_X, PF_W, PF_R = 1, 2, 4
STT_FUNC = 2
SHN_UNDEF = 0
NOTE_HEADER_BYTES = 16


class BuildError(Exception):
    """The linked file breaks a rule that the image depends on."""


class Segment(NamedTuple):
    type: int
    flags: int
    file_offset: int
    address: int
    physical_address: int
    file_bytes: int
    memory_bytes: int
    alignment: int


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    is_function: bool


class Relocation(NamedTuple):
    address: int
    type: int


def _string(table: bytes, offset: int) -> str:
    return table[offset:table.index(0, offset)].decode()


class Elf:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._data = path.read_bytes()
        if not self._data.startswith(IDENTITY):
            raise BuildError(f"{path} is not a little-endian ELF64 file")
        (machine, entry, segments_at, sections_at, segment_size, segment_count,
         section_size, section_count, names_index) = struct.unpack_from(
            "<18xH4xQQQ6x5H", self._data)
        self.machine: int = machine
        self.entry: int = entry

        segments = [
            Segment(*struct.unpack_from(
                "<II6Q", self._data, segments_at + index * segment_size))
            for index in range(segment_count)]
        self.loads = [each for each in segments if each.type == PT_LOAD]

        headers = [
            struct.unpack_from(
                "<I20xQQ", self._data, sections_at + index * section_size)
            for index in range(section_count)]
        names = self._slice(*headers[names_index][1:])
        self._sections = {
            _string(names, name): (offset, size)
            for name, offset, size in headers}

    def _slice(self, offset: int, size: int) -> bytes:
        return self._data[offset:offset + size]

    def section(self, name: str) -> bytes:
        """A section's contents, which are empty if it does not exist."""
        return self._slice(*self._sections.get(name, (0, 0)))

    def contents(self, segment: Segment) -> bytes:
        return self._slice(segment.file_offset, segment.file_bytes)

    def symbols(self) -> list[Symbol]:
        """The defined symbols."""
        names = self.section(".strtab")
        return [
            Symbol(_string(names, name), address, info & 0xf == STT_FUNC)
            for name, info, section, address in struct.iter_unpack(
                "<IBxHQ8x", self.section(".symtab"))
            if section != SHN_UNDEF]

    def relocations(self) -> list[Relocation]:
        return [
            Relocation(*fields) for fields in struct.iter_unpack(
                "<QI12x", self.section(".rela.dyn"))]

    def build_id(self) -> bytes:
        build_id = self.section(".note.gnu.build-id")[NOTE_HEADER_BYTES:]
        if not build_id:
            raise BuildError(f"{self.path} has no build ID")
        return build_id
