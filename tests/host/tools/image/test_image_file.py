"""The PE file and its ELF, as pefile and binutils see them."""

import re
import struct
import subprocess
from uuid import UUID

import pefile
import pytest

MACHINES = {"x86_64": "AMD64", "aarch64": "ARM64"}
LARGEST_BASE_PAGE = {"x86_64": 4 << 10, "aarch64": 64 << 10}


@pytest.fixture(scope="module")
def pe(build, arch):
    return pefile.PE(data=(build / arch / "plumb.efi").read_bytes())


@pytest.fixture(scope="module")
def binutils(build, arch):
    def run(tool, *arguments):
        return subprocess.check_output(
            [f"{arch}-linux-gnu-{tool}", *arguments,
             build / arch / "plumb.elf"], text=True, timeout=60)
    return run


@pytest.fixture(scope="module")
def symbols(binutils):
    rows = map(str.split, binutils("nm", "--defined-only").splitlines())
    return {name: int(address, 16) for address, _, name in rows}


@pytest.fixture(scope="module")
def table(pe, symbols):
    """The image's symbol table, read from the PE file."""
    count = pe.get_dword_at_rva(symbols["image_symbol_count"])
    entries = pe.get_data(symbols["image_symbols"], count * 8)
    names = symbols["image_symbol_names"]
    return [(offset, pe.get_string_at_rva(names + name).decode())
            for offset, name in struct.iter_unpack("<II", entries)]


@pytest.fixture(scope="module")
def functions(binutils):
    """The names at each function's address. On x86-64, two of newlib's have
    no type."""
    names = {}
    for address, name in re.findall(
            r"(\w{16}) +\w+ (?:FUNC|NOTYPE(?=.* mem(?:cpy|set)\n)) .* (\S+)",
            binutils("readelf", "-sW")):
        names.setdefault(int(address, 16), set()).add(name.split(".")[0])
    return names


def test_the_image_is_at_most_1_mib(build, arch):
    assert (build / arch / "plumb.efi").stat().st_size <= 1 << 20


def test_headers(pe, arch, symbols):
    header = pe.OPTIONAL_HEADER
    assert pefile.MACHINE_TYPE[pe.FILE_HEADER.Machine].endswith(MACHINES[arch])
    assert header.Magic == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS
    assert pefile.SUBSYSTEM_TYPE[header.Subsystem].endswith("EFI_APPLICATION")
    assert header.IMAGE_DLLCHARACTERISTICS_NX_COMPAT
    assert header.AddressOfEntryPoint == symbols["_start"]
    assert pe.FILE_HEADER.TimeDateStamp == 0
    assert pe.verify_checksum()
    assert pe.get_warnings() == []


def test_sections_are_aligned_and_leave_no_gaps(pe, arch):
    """Authenticode's hash, for Secure Boot, assumes a file without gaps."""
    header = pe.OPTIONAL_HEADER
    page = header.SectionAlignment
    assert page == LARGEST_BASE_PAGE[arch]
    address, offset = page, header.SizeOfHeaders
    for section in pe.sections:
        assert section.VirtualAddress == address
        assert section.PointerToRawData == offset
        assert offset % header.FileAlignment == 0
        address += -(-section.Misc_VirtualSize // page) * page
        offset += section.SizeOfRawData
    assert (header.SizeOfImage, len(pe.__data__)) == (address, offset)


def test_no_section_is_both_writable_and_executable(pe):
    assert [(each.Name.rstrip(b"\0"), each.IMAGE_SCN_MEM_WRITE,
             each.IMAGE_SCN_MEM_EXECUTE) for each in pe.sections] == [
        (b".text", False, True), (b".rodata", False, False),
        (b".data", True, False), (b".reloc", False, False)]


def test_the_linkers_bounds_are_the_sections(pe, symbols):
    text, rodata, data, end = (each.VirtualAddress for each in pe.sections)
    expected = {
        "start": 0, "text_start": text, "text_end": rodata,
        "rodata_start": rodata, "rodata_end": data, "data_start": data,
        "end": end}
    assert {name: symbols[f"image_{name}"] for name in expected} == expected
    assert (data <= symbols["__start_plumb_tests"]
            < symbols["__stop_plumb_tests"] <= end)


def test_the_image_is_relocatable(pe, binutils):
    assert not pe.FILE_HEADER.IMAGE_FILE_RELOCS_STRIPPED
    assert pe.DIRECTORY_ENTRY_BASERELOC
    kinds = set(re.findall(r" R_\w+_(\w+)", binutils("readelf", "-rW")))
    assert kinds - {"NONE"} == {"RELATIVE"}


def test_the_build_id_is_the_elfs(pe, binutils, symbols):
    expected = bytes.fromhex(
        re.search(r"Build ID: (\w{40})", binutils("readelf", "-n"))[1])
    assert pe.get_data(symbols["image_build_id"], 20) == expected
    entry = pe.DIRECTORY_ENTRY_DEBUG[0].struct
    record = pe.get_data(entry.AddressOfRawData, 20)
    assert record == pe.__data__[entry.PointerToRawData:][:20]
    assert record == b"RSDS" + UUID(bytes=expected[:16]).bytes_le


def test_no_global_is_reached_through_a_got(binutils):
    got = re.search(r"^\.got +(\d+)", binutils("size", "-A"), re.MULTILINE)
    reserved_bytes = 4 * 8
    assert not got or int(got[1]) <= reserved_bytes


def test_call_frame_information_is_only_in_the_elf(binutils, symbols):
    assert ".eh_frame" not in binutils("readelf", "-SW")
    starts = {int(each, 16) for each in re.findall(
        r"FDE .* pc=(\w+)", binutils("readelf", "--debug-dump=frames"))}
    assert {symbols[name] for name in ("_start", "efi_main", "_malloc_r")
            } <= starts


def test_printf_has_no_floating_point(symbols):
    assert "_svfprintf_r" in symbols
    assert "_dtoa_r" not in symbols


def test_the_symbol_table_lists_each_function_in_order(table, functions):
    assert [offset for offset, _ in table] == sorted(functions)
    assert [entry for entry in table
            if entry[1] not in functions[entry[0]]] == []


def test_aliases_are_named_as_addr2line_names_them(table, functions, binutils):
    shared = [entry for entry in table if len(functions[entry[0]]) > 1]
    assert shared
    for offset, name in shared:
        answer = binutils("addr2line", hex(offset), "-fie").splitlines()[-2]
        assert name == answer.split(".")[0]
