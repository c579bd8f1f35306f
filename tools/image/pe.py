"""Turns plumb.elf into a UEFI application, one PE section for each segment.

objcopy would make a PE section of every ELF section, most of them misaligned,
and it sets neither NX_COMPAT nor a build ID. The field names in the comments
are those of Microsoft's "PE Format".
"""

import argparse
import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from elftools.elf.constants import P_FLAGS

from elf import BuildError, Elf

FILE_ALIGNMENT = 512
HEADER_BYTES = 512
SIGNATURE_OFFSET = 64
CHECKSUM_OFFSET = SIGNATURE_OFFSET + 88

PE32_PLUS = 0x20b
SUBSYSTEM_EFI_APPLICATION = 10
FILE_EXECUTABLE, FILE_LARGE_ADDRESS_AWARE = 0x2, 0x20
DLL_DYNAMIC_BASE, DLL_NX_COMPAT = 0x40, 0x100
DIRECTORY_COUNT, DIRECTORY_RELOCATIONS, DIRECTORY_DEBUG = 16, 5, 6
DEBUG_ENTRY = struct.Struct("<12x4I")
DEBUG_TYPE_CODEVIEW = 2

CODE, DATA, DISCARDABLE = 0x20, 0x40, 1 << 25
EXECUTE, READ, WRITE = 1 << 29, 1 << 30, 1 << 31

SEGMENT_KINDS = {
    P_FLAGS.PF_R | P_FLAGS.PF_X: (".text", CODE | READ | EXECUTE),
    P_FLAGS.PF_R: (".rodata", DATA | READ),
    P_FLAGS.PF_R | P_FLAGS.PF_W: (".data", DATA | READ | WRITE),
}


class Machine(NamedTuple):
    pe_number: int
    relative_relocation: int


MACHINES = {"EM_X86_64": Machine(0x8664, 8),
            "EM_AARCH64": Machine(0xaa64, 1027)}
RELOCATION_NONE = 0


@dataclass(frozen=True)
class Section:
    name: str
    flags: int
    address: int
    memory_bytes: int
    contents: bytes
    file_offset: int

    @property
    def end(self) -> int:
        return self.address + self.memory_bytes

    @property
    def file_bytes(self) -> int:
        return align_up(len(self.contents), FILE_ALIGNMENT)

    def header(self) -> bytes:
        return struct.pack(
            "<8s4I12xI", self.name.encode(), self.memory_bytes, self.address,
            self.file_bytes, self.file_offset, self.flags)


def machine_of(elf: Elf) -> Machine:
    name = elf.file["e_machine"]
    if name not in MACHINES:
        raise BuildError(f"ELF machine {name} is not supported")
    return MACHINES[name]


def align_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


def loaded_sections(elf: Elf) -> list[Section]:
    # The linker script leaves exactly one alignment unit for the headers.
    alignment = elf.loads[0]["p_vaddr"]
    if alignment < 4096 or alignment.bit_count() != 1:
        raise BuildError(
            f"the first segment is at {alignment:#x}, which is no page size")

    sections = []
    address, file_offset = alignment, HEADER_BYTES
    for segment in elf.loads:
        start, permissions = segment["p_vaddr"], segment["p_flags"]
        if permissions not in SEGMENT_KINDS:
            raise BuildError(
                f"the segment at {start:#x} has flags {permissions:#x}; "
                "only r-x, r-- and rw- are allowed")
        if start != address:
            raise BuildError(
                f"a segment begins at {start:#x}, not {address:#x}")
        name, flags = SEGMENT_KINDS[permissions]
        section = Section(name, flags, address, segment["p_memsz"],
                          segment.data(), file_offset)
        sections.append(section)
        address = align_up(section.end, alignment)
        file_offset += section.file_bytes
    return sections


def check_relocations(elf: Elf, sections: list[Section]) -> None:
    """_relocate skips other types silently, and cannot write to code."""
    for address, kind in elf.relocations():
        if kind == RELOCATION_NONE:
            continue
        if kind != machine_of(elf).relative_relocation:
            raise BuildError(
                f"the relocation at {address:#x} has type {kind}, "
                "which is not RELATIVE")
        if not any(each.flags & WRITE and each.address <= address < each.end
                   for each in sections):
            raise BuildError(
                f"the relocation at {address:#x} is in read-only memory")


def loader_section(elf: Elf, last: Section, alignment: int
                   ) -> tuple[Section, dict[int, tuple[int, int]]]:
    """What only loaders and debuggers read, and the directories in it."""
    address = align_up(last.end, alignment)
    file_offset = last.file_offset + last.file_bytes

    # The image relocates itself, but loaders want a block before they place
    # it freely. This one holds two padding entries, whose offsets differ
    # because scanners take equal ones for damage.
    block = struct.pack("<IIHH", last.address, 12, 0, 8)
    record = (b"RSDS" + UUID(bytes=elf.build_id()[:16]).bytes_le
              + struct.pack("<I", 1) + b"plumb.elf\0")
    record_at = len(block) + DEBUG_ENTRY.size
    entry = DEBUG_ENTRY.pack(DEBUG_TYPE_CODEVIEW, len(record),
                             address + record_at, file_offset + record_at)

    contents = block + entry + record
    section = Section(".reloc", DATA | READ | DISCARDABLE, address,
                      len(contents), contents, file_offset)
    return section, {
        DIRECTORY_RELOCATIONS: (address, len(block)),
        DIRECTORY_DEBUG: (address + len(block), len(entry)),
    }


def headers(elf: Elf, sections: list[Section], alignment: int,
            directories: dict[int, tuple[int, int]]) -> bytes:
    def total(flag: int) -> int:
        return sum(each.file_bytes for each in sections if each.flags & flag)

    optional = b"".join([
        # Magic, SizeOfCode, SizeOfInitializedData, AddressOfEntryPoint and
        # BaseOfCode.
        struct.pack("<H2xII4xII", PE32_PLUS, total(CODE), total(DATA),
                    elf.file["e_entry"], sections[0].address),
        # ImageBase is 0. SectionAlignment, FileAlignment, SizeOfImage and
        # SizeOfHeaders; CheckSum comes later.
        struct.pack("<8xII16xII4x", alignment, FILE_ALIGNMENT,
                    align_up(sections[-1].end, alignment), HEADER_BYTES),
        # Subsystem, DllCharacteristics and NumberOfRvaAndSizes.
        struct.pack("<HH36xI", SUBSYSTEM_EFI_APPLICATION,
                    DLL_DYNAMIC_BASE | DLL_NX_COMPAT, DIRECTORY_COUNT),
        *(struct.pack("<II", *directories.get(index, (0, 0)))
          for index in range(DIRECTORY_COUNT)),
    ])
    # TimeDateStamp stays 0, so that builds are reproducible.
    coff = struct.pack(
        "<4sHH12xHH", b"PE", machine_of(elf).pe_number, len(sections),
        len(optional), FILE_EXECUTABLE | FILE_LARGE_ADDRESS_AWARE)
    result = (struct.pack("<2s58xI", b"MZ", SIGNATURE_OFFSET) + coff + optional
              + b"".join(section.header() for section in sections))
    if len(result) > HEADER_BYTES:
        raise BuildError(f"{len(sections)} sections do not fit the headers")
    return result.ljust(HEADER_BYTES, b"\0")


def checksum(image: bytes) -> int:
    total: int = sum(struct.unpack(f"<{len(image) // 2}H", image))
    while total > 0xffff:
        total = (total & 0xffff) + (total >> 16)
    return total + len(image)


def convert(elf: Elf) -> bytes:
    sections = loaded_sections(elf)
    alignment = sections[0].address
    check_relocations(elf, sections)
    last, directories = loader_section(elf, sections[-1], alignment)
    sections.append(last)

    image = bytearray(headers(elf, sections, alignment, directories))
    for section in sections:
        image += section.contents.ljust(section.file_bytes, b"\0")
    struct.pack_into("<I", image, CHECKSUM_OFFSET, checksum(image))
    return bytes(image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("elf", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.write_bytes(convert(Elf(arguments.elf)))


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError) as error:
        sys.exit(f"pe: {error}")
