"""Recorded machines: plumb-inspect against iasl, lspci and a plain model."""

import re
from pathlib import Path
from typing import Any, Optional

import pytest

from tests.host.tools.inspect.inspect_support import (inspect, recordings,
                                                      witness)

SMALLEST_PAGE = {"4level": 4096, "5level": 4096, "4k": 4096, "16k": 16384,
                 "64k": 65536}
RAM_TYPES = {"LoaderCode", "LoaderData", "BS_Code", "BS_Data", "RT_Code",
             "RT_Data", "Available", "ACPI_Recl", "ACPI_NVS"}
KNOWN_UARTS = {0x0, 0x1, 0x3, 0x5, 0xd, 0xe, 0x12}


def disassemble(table: Path, scratch: Path) -> str:
    if not table.exists():
        return ""
    witness("iasl", "-p", scratch / table.stem, "-d", table)
    listing = scratch / f"{table.stem}.dsl"
    return listing.read_text(errors="replace").split("Raw Table Data")[0]


def fields(listing: str, name: str) -> list[int]:
    return [int(value, 16)
            for value in re.findall(rf"(?:{name}) : ([0-9A-F]+)", listing)]


def enabled_cpus(madt: str) -> list[int]:
    ids = []
    for record in madt.split("Subtable Type"):
        if fields(record, "Processor Enabled") == [1]:
            ids += fields(record, "Local Apic ID|x2Apic ID|ARM MPIDR")
    return list(dict.fromkeys(ids))


@pytest.mark.parametrize("folder", recordings("acpi"))
def test_acpi_agrees_with_iasl(folder: Path, tmp_path: Path) -> None:
    found = inspect("acpi", folder)
    madt, mcfg, spcr = (disassemble(folder / f"{name}.dat", tmp_path)
                        for name in ("APIC", "MCFG", "SPCR"))

    assert [cpu["id"] for cpu in found["cpus"]] == enabled_cpus(madt) != []
    for key, name in (("base", "Base Address"),
                      ("segment", "Segment Group Number"),
                      ("first_bus", "Start Bus Number"),
                      ("last_bus", "End Bus Number")):
        assert [window[key] for window in found["ecam"]] == fields(mcfg, name)

    console = found["console"] or {}
    address = fields(spcr, "  Address")[0] if spcr else 0
    if address and fields(spcr, "Interface Type")[0] in KNOWN_UARTS:
        assert (console["source"], console["address"]) == ("SPCR", address)
    else:
        assert console.get("source") != "SPCR"


def nodes_by_iasl(madt: str, srat: str) -> dict[int, int]:
    ids = dict(zip(fields(madt, "Processor UID"), fields(madt, "ARM MPIDR")))
    nodes: dict[int, int] = {}
    for record in srat.split("Subtable Type")[1:]:
        cpus = fields(record, "Apic ID") + [
            ids[uid] for uid in fields(record, "Processor UID") if uid in ids]
        if cpus and fields(record, "Enabled") == [1]:
            nodes.setdefault(cpus[0], fields(
                record, r"Proximity Domain(?: Low\(8\))?")[0])
    return nodes


@pytest.mark.parametrize("folder", recordings("acpi"))
def test_nodes_agree_with_iasl(folder: Path, tmp_path: Path) -> None:
    if not (folder / "SRAT.dat").exists():
        assert all("node" not in cpu
                   for cpu in inspect("acpi", folder)["cpus"])
        return
    madt, srat = (disassemble(folder / f"{name}.dat", tmp_path)
                  for name in ("APIC", "SRAT"))
    nodes = nodes_by_iasl(madt, srat)
    assert [cpu["node"] for cpu in inspect("acpi", folder)["cpus"]] == [
        nodes[each] for each in enabled_cpus(madt)]


@pytest.mark.parametrize("folder", recordings("acpi"))
def test_watchdogs_agree_with_iasl(folder: Path, tmp_path: Path) -> None:
    gtdt = disassemble(folder / "GTDT.dat", tmp_path)
    usable = [{"control": control, "refresh": refresh}
              for control, refresh, secure in zip(*(
                  fields(gtdt, name) for name in (
                      "Control Frame Address", "Refresh Frame Address",
                      " Security")))
              if control and refresh and not secure]
    assert inspect("acpi", folder).get("sbsa_watchdog") == next(
        iter(usable), None)


def dmar_by_iasl(listing: str) -> tuple[list[Any], list[Any]]:
    units: list[Any] = []
    scopes = []
    for record in listing.split("Subtable Type")[1:]:
        head, *entries = record.split("Device Scope Type")
        if "Hardware Unit" not in head and "Reserved Memory" not in head:
            continue
        base, = fields(head, "Base Address")
        common = {"segment": fields(head, "PCI Segment Number")[0]}
        if "Hardware Unit" in head:
            common["iommu"] = len(units)
            units.append(("VT-d", base))
            if fields(head, "Flags")[0] & 1:
                scopes.append({"kind": "segment", **common})
        else:
            last, = fields(head, r"End Address \(limit\)")
            common["reserved"] = [{"base": base, "bytes": last + 1 - base}]
        scopes += [
            {"kind": "bridge" if "PCI Bridge" in entry else "device",
             "bus": fields(entry, "PCI Bus Number")[0], **common,
             "path": [int(device, 16) << 3 | int(function, 16)
                      for device, function in
                      re.findall(r"PCI Path : (\w+),(\w+)", entry)]}
            for entry in entries if not re.search("IOAPIC|HPET", entry)]
    return units, scopes


def iort_by_iasl(listing: str) -> tuple[list[Any], list[Any]]:
    parts = re.split(r"\[(\w+)h \d+ +1\] +Type : (\w+)", listing)
    nodes = [(int(offset, 16), int(kind, 16), text) for offset, kind, text in
             zip(parts[1::3], parts[2::3], parts[3::3])]
    smmus = {offset: (f"SMMUv{kind - 1}", fields(text, "Base Address")[0])
             for offset, kind, text in nodes if kind in (3, 4)}
    scopes = []
    for _, kind, text in nodes:
        for first, more, stream, target, single in zip(*(
                fields(text, name) for name in (
                    "Input base", "ID Count", "Output Base",
                    "Output Reference", "Single Mapping"))):
            first, more = (0, 0) if single else (first, more)
            if kind == 2:
                scopes.append((smmus.get(target), stream, first, first + more,
                               fields(text, "PCI Segment Number")[0]))
            elif kind == 1 and target in smmus:
                scopes.append(
                    (smmus[target], None, stream, stream + more, None))
    return list(smmus.values()), scopes


@pytest.mark.parametrize("folder", recordings("acpi"))
def test_iommus_agree_with_iasl(folder: Path, tmp_path: Path) -> None:
    found = inspect("acpi", folder)
    units = [(unit["kind"], unit["base"]) for unit in found.get("iommus", [])]
    scopes = found.get("dma_scopes", [])
    dmar, iort, ivrs = (disassemble(folder / f"{name}.dat", tmp_path)
                        for name in ("DMAR", "IORT", "IVRS"))

    if dmar:
        assert (units, scopes) == dmar_by_iasl(dmar)
    elif iort:
        smmus, mappings = iort_by_iasl(iort)
        assert sorted(units) == sorted(smmus)
        assert mappings == [
            (units[each["iommu"]] if "iommu" in each else None,
             each.get("first_stream"), each["first"], each["last"],
             each.get("segment"))
            for each in scopes if "reserved" not in each]
    else:
        assert units == [("AMD-Vi", base) for base in
                         dict.fromkeys(fields(ivrs, "Base Address"))]


@pytest.mark.parametrize("folder", recordings("acpi"))
def test_acpidump_text_reads_like_the_folder(folder: Path,
                                             tmp_path: Path) -> None:
    dump = tmp_path / "acpidump.txt"
    dump.write_text("".join(witness("acpidump", "-f", table)
                            for table in sorted(folder.iterdir())))
    assert inspect("acpi", dump) == inspect("acpi", folder)


def lspci_link(text: str, ours: Any) -> Optional[dict[str, float]]:
    link: dict[str, float] = {}
    for register, prefix in (("LnkCap", "max_"), ("LnkSta", "")):
        match = re.search(rf"{register}:.*Speed ([\w.]+).*Width x(\d+)", text)
        if not match:
            return None
        speed = prefix + "speed"
        # lspci may be older than the link.
        if match[1] == "unknown":
            assert ours[speed] in (0, 64, 128)
            link[speed] = ours[speed]
        else:
            link[speed] = float(match[1].removesuffix("GT"))
        link[prefix + "width"] = int(match[2])
    return link


def assert_bars_agree(function: Any, text: str) -> None:
    upper_halves = {bar["index"] + 1 for bar in function["bars"]
                    if bar["kind"] == "mem64"}
    regions = re.findall(
        r"^\tRegion (\d): (Memory|I/O ports) at (\w+|<\w+>)(.*)", text, re.M)
    assert function["bars"] == [
        {"index": int(index),
         "kind": ("io" if space != "Memory"
                  else "mem64" if "64-bit" in rest else "mem32"),
         "address": 0 if address[0] == "<" else int(address, 16),
         "prefetchable": ", prefetchable" in rest}
        for index, space, address, rest in regions
        if int(index) not in upper_halves]


def assert_msix_agrees(function: Any, text: str) -> None:
    areas = re.findall(r"(?:Vector table|PBA): BAR=(\d) offset=(\w+)", text)
    assert [(function[key]["bar"], function[key]["offset"])
            for key in ("msix_table", "msix_pba") if key in function] == [
        (int(bar), int(offset, 16)) for bar, offset in areas]
    for count in re.findall(r"MSI-X: .*Count=(\d+)", text):
        assert function["msix_table"]["bytes"] == 16 * int(count)


@pytest.mark.parametrize("dump", recordings("pci"))
def test_pci_agrees_with_lspci(dump: Path, tmp_path: Path) -> None:
    verbose = tmp_path / "verbose.txt"
    verbose.write_text(witness("lspci", "-F", dump, "-Dnvvxxxx"))
    texts = verbose.read_text().strip().split("\n\n")
    functions = inspect("pci", dump)["functions"]

    assert len(functions) == len(texts)
    for function, text in zip(functions, texts):
        assert text.startswith("{} {:04x}: {:04x}:{:04x}".format(
            function["address"], function["class"] >> 8, function["vendor"],
            function["device"]))
        assert function["capabilities"] == [
            int(offset, 16) for offset in
            re.findall(r"Capabilities: \[(\w+)[^]]*\] (?!<chain)", text)]
        assert function["link"] == lspci_link(text, function["link"])
        assert_bars_agree(function, text)
        assert_msix_agrees(function, text)
    assert inspect("pci", verbose)["functions"] == functions


def merged(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    result: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if result and result[-1][1] == start:
            start = result.pop()[0]
        result.append((start, end))
    return result


def usable_ram(dump: Path) -> list[tuple[int, int]]:
    rows = re.findall(r"(\w+) +(\w+)-(\w+) \w+ (\w+)", dump.read_text())
    return merged([(int(start, 16), int(last, 16) + 1)
                   for kind, start, last, attributes in rows
                   if kind in RAM_TYPES
                   and int(attributes, 16) & 0x48008 == 0x8])


@pytest.mark.parametrize("paging", SMALLEST_PAGE)
@pytest.mark.parametrize("dump", recordings("memmap"))
def test_exactly_the_usable_ram_is_mapped(dump: Path, paging: str) -> None:
    page = SMALLEST_PAGE[paging]
    inward = [(max(start + -start % page, page), end - end % page)
              for start, end in usable_ram(dump)]
    mappings = inspect("memmap", dump, f"--paging={paging}")["mappings"]

    assert merged([(m["base"], m["base"] + m["bytes"]) for m in mappings]) == [
        (start, end) for start, end in inward if start < end]
    assert {m["attributes"] for m in mappings} == {"rw- write-back"}
