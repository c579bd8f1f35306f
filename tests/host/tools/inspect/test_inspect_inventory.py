"""The inventory of each recorded machine, against what lspci makes of it."""

import re
from pathlib import Path

import pytest

from support import inventory
from tests.host.tools.inspect.inspect_support import (inspect, recordings,
                                                      witness)

PORT_TYPES = {
    "Endpoint": "endpoint", "Legacy Endpoint": "legacy-endpoint",
    "Root Port": "root-port", "Upstream Port": "upstream-port",
    "Downstream Port": "downstream-port",
    "PCI-Express to PCI/PCI-X Bridge": "bridge-to-pci",
    "PCI/PCI-X to PCI-Express Bridge": "bridge-from-pci",
    "Root Complex Integrated Endpoint": "integrated-endpoint",
    "Root Complex Event Collector": "event-collector"}
CAPABILITIES = {
    "Power Management": "power", "MSI:": "msi", "MSI-X": "msi-x",
    "Express": "express", "Vendor Specific": "vendor",
    "Subsystem": "subsystem",
    "Advanced Error": "aer", "Access Control": "acs", "Single Root": "sr-iov",
    "Alternative Routing": "ari", "Physical Resizable": "resizable-bar",
    "Address Translation": "ats", "Precision Time": "ptm", "Page Req": "pri",
    "Process Address": "pasid", "Device Serial": "serial-number",
    "Downstream Port Cont": "dpc", "Latency Tol": "ltr", "Virtual Ch": "vc"}
STATUS = {"ParErr": "master-data-parity", ">TAbort": "signaled-target-abort",
          "<TAbort": "received-target-abort", "<PERR": "parity",
          "<MAbort": "received-master-abort", ">SERR": "system-error",
          "<SERR": "system-error"}
# For each of our registers, lspci's heading and its names for the bits.
ERRORS = {
    "status": (r"\n\tStatus", STATUS),
    "secondary": ("Secondary status", STATUS),
    "device": ("DevSta", {
        "CorrErr": "correctable", "NonFatalErr": "non-fatal",
        "FatalErr": "fatal", "UnsupReq": "unsupported-request"}),
    "uncorrectable": ("UESta", {
        "DLP": "data-link-protocol", "SDES": "surprise-down",
        "TLP": "poisoned-tlp", "FCP": "flow-control",
        "CmpltTO": "completion-timeout", "CmpltAbrt": "completer-abort",
        "UnxCmplt": "unexpected-completion", "RxOF": "receiver-overflow",
        "MalfTLP": "malformed-tlp", "ECRC": "ecrc",
        "UnsupReq": "unsupported-request", "ACSViol": "acs-violation"}),
    "correctable": ("CESta", {
        "RxErr": "receiver", "BadTLP": "bad-tlp", "BadDLLP": "bad-dllp",
        "Rollover": "replay-rollover", "Timeout": "replay-timeout",
        "AdvNonFatalErr": "advisory-non-fatal"})}


def assert_bridge_agrees(function, text):
    expected = {"buses": "-".join(each) for each in re.findall(
        r"Bus: primary=\w+, secondary=(\w+), subordinate=(\w+)", text)}
    for kind, heading in (("io", "I/O"), ("memory", "Memory"),
                          ("prefetchable", "Prefetchable memory")):
        for ends in re.findall(
                rf"\t{heading} behind bridge: (\w+)-(\w+) \[size", text):
            first, last = (int(each, 16) for each in ends)
            # lspci shows a window that the bridge lacks as the first MiB.
            if (first, last) != (0, 0xfffff):
                expected[kind] = f"{first:#x}-{last:#x}"
    assert function["bridge"] == expected


def assert_express_agrees(function, text):
    assert function.records["express"] == [
        {"type": PORT_TYPES[kind], "max-payload": most, "payload": payload,
         "read-request": request}
        for kind, most, payload, request in re.findall(
            r"Express \(v\d\) (.*?)(?: \(Slot.\))?, MSI.*\s+DevCap:\s+"
            r"MaxPayload (\d+)(?s:.*?)MaxPayload (\d+) bytes, "
            r"MaxReadReq (\d+)", text)]


def assert_capabilities_agree(function, text):
    theirs = re.findall(r"Capabilities: \[(\w+)[^]]*\] (?!<chain)(.*)", text)
    assert list(function["capabilities"]) == [
        f"0x{offset}" for offset, _ in theirs]
    for name, (_, title) in zip(function["capabilities"].values(), theirs):
        for start, expected in CAPABILITIES.items():
            assert title.startswith(start) == (name == expected), title


def assert_errors_agree(function, text):
    for register, (heading, names) in ERRORS.items():
        flags = "".join(re.findall(rf"{heading}:(.*)", text)).split()
        ours = function["errors"].get(register, "")
        assert set(filter(None, ours.split(","))) == {
            name for flag, name in names.items() if f"{flag}+" in flags}
    assert bool(function["aer"]) == ("UESta" in text)
    for key, heading in (("uncorrectable-mask", "UEMsk"), ("fatal", "UESvrt")):
        for flags in re.findall(rf"{heading}:(.*)", text):
            assert [bool(int(function["aer"][key], 16) >> bit & 1)
                    for bit in (4, 5, *range(12, 22))] == [
                flag.endswith("+") for flag in flags.split()]


def assert_sriov_agrees(function, text):
    assert function.records["sr-iov"] == [
        {"enabled": "yes" if enabled == "+" else "no", "total-vfs": total,
         "vfs": count, "offset": offset, "stride": stride, "device": device}
        for enabled, total, count, offset, stride, device in re.findall(
            r"IOVCtl:\s+Enable(.).*?Total VFs: (\d+), Number of VFs: (\d+).*?"
            r"offset: (\d+), stride: (\d+), Device ID: (\w+)", text, re.S)]
    assert function.records["vf-bar"] == [
        {"index": index, "bus": hex(int(address, 16)), "kind": f"mem{bits}",
         "prefetchable": "no" if non else "yes"}
        for index, address, bits, non in re.findall(
            r"\t\tRegion (\d): Memory at (\w+) \((\d+)-bit, (non)?", text)]


def assert_other_ranges_agree(function, text):
    assert function.records["resizable"] + function.records[
        "vf-resizable"] == [
        {"index": index, "size": size, "supported": ",".join(
            supported.replace("B", "").split())}
        for index, size, supported in re.findall(
            r"BAR (\d): current size: (\w+)B, supported: (.*)", text)]
    assert [each["range"] for each in function.records["fixed"]] == [
        f"{int(base, 16):#x}-{int(base, 16) + int(offset, 16):#x}"
        for base, offset in re.findall(
            r"Base: (\w+)\s+MaxOffset: (\w+)", text)]


@pytest.mark.parametrize("dump", recordings("pci"))
def test_each_record_agrees_with_lspci(dump: Path) -> None:
    functions = inventory.parse(inspect("pci", dump)["inventory"])
    texts = witness("lspci", "-F", dump, "-Dnvv").strip().split("\n\n")

    assert sorted(functions) == [text.split()[0] for text in texts]
    for text in texts:
        for check in (assert_bridge_agrees, assert_express_agrees,
                      assert_capabilities_agree, assert_errors_agree,
                      assert_sriov_agrees, assert_other_ranges_agree):
            check(functions[text.split()[0]], text)


@pytest.mark.parametrize("dump", recordings("pci"))
def test_the_tree_agrees_with_lspci(dump: Path) -> None:
    functions = inventory.parse(inspect("pci", dump)["inventory"])
    expected = {}
    for line in witness("lspci", "-F", dump, "-DPPn").splitlines():
        segment, path = line.split()[0].split(":", 1)
        steps = [f"{segment}:{step}" for step in path.split("/")]
        expected[steps[-1]] = steps[-2] if steps[1:] else steps[0][:7]
    assert {address: function["function"]["parent"]
            for address, function in functions.items()} == expected


@pytest.mark.parametrize("dump", recordings("pci"))
def test_a_machine_that_ran_has_no_address_conflict(dump: Path) -> None:
    assert not [line for line in inspect("pci", dump)["warnings"]
                if re.match(r"WARN \S+ (overlap|outside-window):", line)]
