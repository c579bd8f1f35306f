"""The write gate over dumps: made-up ones, and every recorded machine."""

import re
import struct
from pathlib import Path

import pytest

from tests.host.tools.inspect.inspect_support import (ROOT, inspect,
                                                      recordings, run, witness)


def function(address, ids, class_code, bar, verbose=""):
    header = struct.pack("<HH4xI4xQ40x", *ids, class_code << 8, bar)
    return f"{address} A device\n{verbose}" + "".join(
        f"{at:02x}: {header[at:at + 16].hex(' ')}\n"
        for at in range(0, 64, 16))


@pytest.fixture
def dump(tmp_path: Path) -> Path:
    (tmp_path / "dump").write_text("".join([
        function("01:00.0", (0xabcd, 1), 0x058000, 0x20_0000_000c,
                 "\tRegion 0: Memory at 60000000000 (64-bit) [size=32G]\n"
                 "\tCapabilities: [160] SR-IOV\n"
                 "\t\tRegion 0: Memory at 70000000000 (64-bit) [size=1M]\n"),
        function("02:00.0", (0xabcd, 2), 0x010802, 0xfe000004,
                 "\tMemory at fe000000 (64-bit) [disabled] [size=16K]\n"),
        function("03:00.0", (0xabcd, 3), 0x058000, 0xfd100000)]))
    return tmp_path / "dump"


def test_each_bar_and_driver_gets_a_verdict(dump: Path) -> None:
    found = inspect("pci", dump)
    assert [(each["bar_bytes"], each["allowed"])
            for each in found["gate"]] == [
        (32 << 30, True), (16 << 10, False), (None, False)]
    assert "a storage controller" in found["gate"][1]["reason"]
    assert "not prefetchable" in found["gate"][2]["reason"]
    assert found["drivers"] == [
        {"address": "0000:02:00.0", "bar": 0, "bar_bytes": 16 << 10,
         "driver": "nvme", "allowed": True}]
    assert "cpu=0x60000000000 size=32G" in "".join(found["inventory"])


def test_requests_are_granted_as_by_the_image(dump: Path) -> None:
    grants = inspect("pci", dump, "--bar=abcd:0003/0@512K+512K:memory",
                     "--device=02:00.0", "--bind=01:00.0/0:mlx5")["grants"]
    assert [(each["address"], each.get("bytes"), each.get("driver"))
            for each in grants] == [("0000:03:00.0", 512 << 10, None),
                                    ("0000:02:00.0", None, "nvme"),
                                    ("0000:01:00.0", None, "mlx5")]


@pytest.mark.parametrize("option, reason", [
    ("--bar=01:00.0/0@32G+1", "which has 0x800000000 bytes"),
    ("--bar=03:00.0/0@1M+1", "which has 0x100000 bytes"),
    ("--bar=02:00.0/0", "add :force"),
    ("--device=01:00.0", "no driver knows abcd:0001")])
def test_a_refusal_is_a_usage_error(dump: Path, option: str,
                                    reason: str) -> None:
    result = run("pci", dump, option)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{option}: " in result.stderr and reason in result.stderr


def test_every_driver_of_the_image_is_linked_in(dump: Path) -> None:
    declared = [name for source in ROOT.glob("drivers/*/*.c") for name in
                re.findall(r'^PCI_DRIVER\(\w+, "(\w+)"(?!.*open_nic)',
                           source.read_text(), re.M)]
    refusal = run("pci", dump, "--bind=01:00.0/0:none").stderr
    assert sorted(refusal.split("Plumb has:")[1].split()) == sorted(declared)


# By lspci's names for the class and the maker, so not from Plumb's tables.
HARMFUL = re.compile(
    r"^\S+ (\S* ?bridge|SATA|IDE|RAID|SCSI|Serial Attached|Non-Volatile|"
    r"Mass storage|SD Host|Fibre|FLASH|SMBus|IPMI|CXL|.*Mellanox|.*ASPEED)")


@pytest.mark.parametrize("dump", recordings("pci"))
def test_nothing_harmful_is_allowed_on_a_recorded_machine(dump: Path) -> None:
    found = inspect("pci", dump)
    texts = {text.split()[0]: text for text in
             witness("lspci", "-F", dump, "-Dvv").strip().split("\n\n")}

    assert [(each["address"], each["bar"]) for each in found["gate"]] == [
        (each["address"], bar["index"])
        for each in found["functions"] for bar in each["bars"]]
    for verdict in found["gate"]:
        text, bar = texts[verdict["address"]], verdict["bar"]
        if verdict["allowed"]:
            assert re.search(
                rf"\n\tRegion {bar}: Memory at \w.*, prefetchable", text)
            assert not re.search(rf"(table|PBA): BAR={bar}|Status: D[123]",
                                 text)
            # A ConnectX has its commands in BAR 0 alone.
            assert not HARMFUL.match(text) or ("Mellanox" in text and bar)
        else:
            assert verdict["reason"]
    assert [each["address"] for each in found["drivers"]] == [
        address for address, text in texts.items()
        if re.match(r".*(NVM Express|ConnectX-[4-8])", text)]
