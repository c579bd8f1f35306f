"""plumb-inspect's command line, text formats and errors."""

import struct
from pathlib import Path

import pytest

from tests.host.tools.inspect.inspect_support import inspect, run

MEMMAP = """Shell> memmap
Type       Start            End              # Pages          Attributes
BS_Data    0000000040000000-000000007FFFFFFF 0000000000040000 000000000000000F
Available  0000000000000000-00000000003FFFFF 0000000000000400 000000000000000F
70000000   0000000080000000-0000000080000FFF 0000000000000001 000000000000000F

  Available :          1,024 Pages (4,194,304 Bytes)
"""


def hex_rows(data: bytes, row: str = "{:02x}: {}\n") -> str:
    return "".join(row.format(at, data[at:at + 16].hex(" "))
                   for at in range(0, len(data), 16))


def lspci_function(address: str) -> str:
    header = struct.pack("<HH12xI44x", 0xabcd, 0x1234, 0xfe000008)
    return f"{address} A device\n\tFlags: fast\n{hex_rows(header)}\n"


def madt(cpus: int) -> bytes:
    records = b"".join(struct.pack("<BBxxII4x", 9, 16, i, 1)
                       for i in range(cpus))
    return struct.pack("<4sI36x", b"APIC", 44 + len(records)) + records


def write(folder: Path, content: str) -> Path:
    (folder / "input").write_text(content)
    return folder / "input"


def test_help_names_every_input() -> None:
    result = run("--help")
    assert result.returncode == 0
    assert "acpi|pci|memmap|dtb PATH" in result.stdout


@pytest.mark.parametrize("arguments, complaint", [
    ("", "expected acpi, pci, memmap or dtb"), ("usb x", "not 'usb'"),
    ("pci", "pci needs a path"), ("pci x y", "unexpected argument 'y'"),
    ("--jsn pci x", "unknown option '--jsn'"),
    ("--paging=8k memmap x", "unknown paging format '8k'"),
    ("--paging=4k pci x", "only to memmap"),
    ("--bar=0:3.0/6 pci x", "--bar=0:3.0/6: out of range"),
    ("--device=0:3.0 acpi x", "only to pci")])
def test_usage_errors(arguments: str, complaint: str) -> None:
    result = run(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


@pytest.mark.parametrize("kind", ["acpi", "pci", "memmap", "dtb"])
def test_missing_empty_and_foreign_input(tmp_path: Path, kind: str) -> None:
    (tmp_path / "empty").touch()
    (tmp_path / "binary").write_bytes(bytes(range(256)) * 4)
    for name in ("missing", "empty", "binary", ""):
        result = run("--json", kind, tmp_path / name)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"{tmp_path / name}: " in result.stderr
        assert "(ERR_" in result.stderr


@pytest.mark.parametrize("kind, content, complaint", [
    ("pci", "00:01.0 A device\n", "0000:00:01.0 lacks its 64-byte header"),
    ("pci", "00:01.0 A device\nfff: 00 00\n", "input:2: expected up to 16"),
    ("pci", "00:01.0 A device\n00: 00 0g\n", "input:2: expected up to 16"),
    ("memmap", "Available 1000-1FFF 2 F\n", "input:1: the end disagrees"),
    ("memmap", "\nAvailable 1000-1FFF 1\n", "input:2: expected a page count"),
    ("memmap", "Available 800000000000-800000000FFF 1 F\n",
     "4level paging cannot map the RAM at 0x800000000000"),
    ("acpi", hex_rows(madt(2)[:-1]), "APIC: malformed input"),
], ids=["no-rows", "offset", "digit", "end", "columns", "reach", "cut"])
def test_bad_input_is_located(tmp_path: Path, kind: str, content: str,
                              complaint: str) -> None:
    result = run(kind, write(tmp_path, content))
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


def test_text_has_a_line_for_each_item(tmp_path: Path) -> None:
    dump = "".join(map(lspci_function,
                       ["0001:00:00.0", "10000:e0:06.0", "09:1f.7"]))
    result = run("pci", write(tmp_path, dump))
    rest = ("vendor=0xabcd device=0x1234 class=0x0 link=none capabilities=[] "
            "bars=[{index=0 kind=mem32 address=0xfe000000 prefetchable=true}]")
    assert result.stdout.startswith("functions:\n"
                                    f"  address=0000:09:1f.7 {rest}\n"
                                    f"  address=0001:00:00.0 {rest}\n"
                                    "inventory:\n"
                                    "  PCI 0000:09 root\n")
    assert "\nwarnings: none\n" in result.stdout
    assert "left out 10000:e0:06.0" in result.stderr


@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_memmap_as_the_shell_saves_it(tmp_path: Path, encoding: str) -> None:
    dump = tmp_path / "memmap.txt"
    dump.write_text(MEMMAP, encoding=encoding, newline="\r\n")
    found = inspect("memmap", dump)

    assert [region["type"] for region in found["regions"]] == [
        "Available", "BS_Data", "Unknown"]
    assert [(m["base"], m["bytes"], m["page_bytes"])
            for m in found["mappings"]] == [
        (0x1000, 0x1ff000, 0x1000), (2 << 20, 2 << 20, 2 << 20),
        (1 << 30, 1 << 30, 1 << 30)]
    assert (found["paging"], found["table_bytes"]) == ("4level", 4 * 4096)


OLD_SHELL = """BS_data    0000000040000000-000000007FFFFFFF  40000 0000F
available  0000000000000000-00000000003FFFFF  00400 0000F
MemMapIO   0000000080000000-0000000080000FFF  00001 0000F
"""
COMMAS = """ShellCommand,"memmap"
MemoryMap,"BootServiceData","40000000","7FFFFFFF","40000","F"
MemoryMap,"Available","0","3FFFFF","400","F"
MemoryMap,"MemoryMappedIO","80000000","80000FFF","1","F"
MemoryMapSummary,"1077936128","0","0"
"""


@pytest.mark.parametrize("text", [
    OLD_SHELL, COMMAS, OLD_SHELL.rstrip(),
    OLD_SHELL + "RT_data 90000000-90000FFF 0000000000000001 8",
    OLD_SHELL + "Total Memory: 1028 MB\nreserved 0-FFF 1 F\n",
    "".join(f"[12:00:01] {line}\n" for line in OLD_SHELL.splitlines())],
    ids=["old", "sfo", "unended", "cut", "twice", "stamped"])
def test_memmap_of_each_shell(tmp_path: Path, text: str) -> None:
    found = inspect("memmap", write(tmp_path, text))
    assert [(each["type"], each["base"], each["attributes"])
            for each in found["regions"]] == [
        ("Available", 0, 15), ("BS_Data", 1 << 30, 15), ("MMIO", 2 << 30, 15)]


def each_line(text: str, form: str) -> str:
    return "".join(form.format(line) for line in text.splitlines())


CARRIERS = {
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "cr": lambda text: each_line(text, "{}\r").encode(),
    "serial": lambda text: each_line(
        text, "\x1b[1;37m{}\x1b[0m\r\r\n").encode("utf-16"),
    "mail": lambda text: each_line(text, "> > {} \r\n").encode(),
    "web": lambda text: text.replace(" ", "\xa0").encode(),
    **{name: lambda text, form=form: each_line(text, form + "{}\n").encode()
       for name, form in {
           "dmesg": "[   41.024000] ", "clock": "09:20:41.123 ",
           "iso": "2026-12-25T09:20:41+01:00 ", "pdsh": "node01: ",
           "syslog": "Dec 25 09:20:41 node01 kernel: [ 1.500000] "}.items()},
}


@pytest.mark.parametrize("kind, text", [
    ("pci", lspci_function("00:01.0")), ("memmap", MEMMAP),
    ("acpi", "APIC @ 0x0\n" + hex_rows(madt(3), "  {:04X}: {}  ..\n"))],
    ids=["pci", "memmap", "acpi"])
def test_text_reads_alike_however_it_was_carried(tmp_path: Path, kind: str,
                                                 text: str) -> None:
    expected = inspect(kind, write(tmp_path, text))
    for name, carry in CARRIERS.items():
        (tmp_path / name).write_bytes(carry(text))
        assert inspect(kind, tmp_path / name) == expected, name


def test_one_capture_holds_both_dumps_in_either_order(tmp_path: Path) -> None:
    parts = {"pci": lspci_function("00:01.0"), "acpi": "APIC @ 0x0\n"
             + hex_rows(madt(3), "    {:04X}: {}  APIC..\n")}
    for kind, text in parts.items():
        expected = inspect(kind, write(tmp_path, text))
        for order in parts.values(), reversed(parts.values()):
            assert inspect(kind, write(tmp_path, "".join(order))) == expected


def test_two_machines_dumps_are_not_mixed(tmp_path: Path) -> None:
    result = run("pci", write(tmp_path, "".join(
        each_line(lspci_function(f"00:0{n}.0"), f"node{n}: {{}}\n")
        for n in (1, 2))))
    assert result.returncode == 1 and "node1 and node2" in result.stderr


@pytest.mark.parametrize("rows", [
    ["[Conventional|   |  |  |WB|WT|WC|UC] range=[0x0-0x3fffff] (4MB)",
     "[Boot Data   |   |SP|  |WB|  |  |  ] range=[0x400000-0x400fff] (0MB)"],
    ["[Conventional Memory|   |WB|WT|WC|UC] range=[0x0-0x400000) (4MB)",
     "[Boot Data          |attr=0x40008] range=[0x400000-0x401000) (0MB)"],
    ["type=7, attr=0xf, range=[0x0-0x400000) (4MB)",
     "type=4, attr=0x40008, range=[0x400000-0x401000) (0MB)"]],
    ids=["new", "old", "oldest"])
def test_memmap_as_linux_logs_it(tmp_path: Path, rows: list[str]) -> None:
    text = "".join(f"[    0.000000] efi: mem{number:02}: {row}\n"
                   for number, row in enumerate(rows))
    found = inspect("memmap", write(tmp_path, text * 2))
    assert [(each["type"], each["base"], each["bytes"], each["attributes"])
            for each in found["regions"]] == [
        ("Available", 0, 4 << 20, 15), ("BS_Data", 4 << 20, 4096, 0x40008)]


def test_a_report_with_several_listings_that_is_cut_short(
        tmp_path: Path) -> None:
    dump = write(tmp_path, "".join([
        "$ lspci -t\n-[0000:00]-+-01.0\n           \\-1c.0-[02]----00.0\n",
        "$ lspci -nnk\n00:01.0 VGA [0300]: A [abcd:1234]\n\tKernel: a\n",
        lspci_function("00:01.0"), lspci_function("0000:00:1c.0/02:00.0"),
        lspci_function("00:1c.0/00.1").replace("cd ab", "11 11"),
        lspci_function("Slot:\t00:03.0"), lspci_function("00:04.0")[:-30]]))
    assert [(each["address"], each["vendor"])
            for each in inspect("pci", dump)["functions"]] == [
        ("0000:00:01.0", 0xabcd), ("0000:00:03.0", 0xabcd),
        ("0000:02:00.0", 0xabcd)]
    notes = run("pci", dump).stderr
    assert "0000:00:04.0 lacks its" in notes and "have no heading" in notes


def test_windows_that_the_image_leaves_alone(tmp_path: Path) -> None:
    (tmp_path / "MCFG").write_bytes(struct.pack(
        "<4sI2x14s20xQHBB4x", b"MCFG", 60, b"CAVIUMTHUNDERX", 1 << 40,
        0, 0, 9))
    found = inspect("acpi", tmp_path)
    assert found["ecam_unused"] and len(found["ecam"]) == 1


def test_a_folder_that_holds_acpidumps_text(tmp_path: Path) -> None:
    (tmp_path / "gone").symlink_to("nowhere")
    write(tmp_path, "APIC @ 0x0\n" + hex_rows(madt(2), "  {:04X}: {}  ..\n"))
    assert len(inspect("acpi", tmp_path)["cpus"]) == 2


def test_acpi_as_folder_file_and_text(tmp_path: Path) -> None:
    (tmp_path / "APIC").write_bytes(madt(1024))
    (tmp_path / "APIC2").write_bytes(madt(1))
    (tmp_path / "dynamic").mkdir()
    text = write(tmp_path, "APIC @ 0x0\n"
                 + hex_rows(madt(1024), "    {:04X}: {}  ab cd\n"))
    for path in (tmp_path, tmp_path / "APIC", text):
        assert inspect("acpi", path) == {
            "cpus": [{"id": i} for i in range(1024)], "ecam": [],
            "console": None}


def test_thousands_of_functions(tmp_path: Path) -> None:
    addresses = [f"{segment:04x}:{bus:02x}:00.0"
                 for segment in range(64) for bus in range(64)]
    dump = write(tmp_path, "".join(map(lspci_function, reversed(addresses))))
    assert [function["address"]
            for function in inspect("pci", dump)["functions"]] == addresses
