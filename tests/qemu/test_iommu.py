"""The IOMMU drivers against QEMU's units, whose trace is a witness too."""

import re
from types import SimpleNamespace

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import NVME_GRANT

TESTS = [f"iommu.{each}" for each in (
    "clear-error", "huge-pages", "permissions", "revoke", "translate")]
SMALL = {"cpu_count": 1, "memory_mib": 1024, "window": None, "nvme": False}

# Devices in the order of their grants, with their requester IDs.
EDU = ("-device", "edu,addr=4")
DEVICES = (
    *EDU,
    "-device", "pcie-root-port,id=one,chassis=1,addr=8",
    "-device", "edu,bus=one,dma_mask=0xffffffffffffffff",
    "-device", "pcie-root-port,id=two,chassis=2,addr=9",
    "-blockdev", "null-co,node-name=a,read-zeroes=on",
    "-device", "nvme,bus=two,serial=a,drive=a,cmb_size_mb=16",
    "-blockdev", "null-co,node-name=b,read-zeroes=on",
    "-device", "nvme,addr=5,serial=b,drive=b,cmb_size_mb=16")
GRANTS = {"00:04.0": 0x20, "01:00.0": 0x100, "02:00.0": 0x200, "00:05.0": 0x28}

# The architecture, options of the board, and the unit as a device.
UNITS = {
    "vt-d": ("x86_64", (), "intel-iommu,aw-bits=48"),
    "vt-d-caching": ("x86_64", (), "intel-iommu,aw-bits=39,caching-mode=on"),
    "smmu": ("aarch64", ("iommu=smmuv3",), None),
    "smmu-tree": ("aarch64", ("iommu=smmuv3", "acpi=off"), None),
}
CODES = {"x86_64": "0x10", "aarch64": "0x1"}
TRANSLATIONS = {
    "x86_64": ("vtd_dmar_translate", r"iova (\w+) -> gpa (\w+)"),
    "aarch64": ("smmuv3_translate_success", r"iova=(\w+) translated=(\w+)")}


def machine(unit, *arguments):
    _, board, device = UNITS[unit]
    return {**SMALL, "board_options": board, "extra_arguments": (
        *(("-device", device) if device else ()), *arguments)}


def cases(report, test):
    return [each for each in report.results if each.name.startswith(test)]


@pytest.fixture(scope="module", params=UNITS)
def boot(request, open_lab):
    arch = UNITS[request.param][0]
    with open_lab(arch) as lab:
        trace = lab.folder / "trace"
        report = lab.run(
            "--takeover", "--run=iommu.*,nvme.*",
            *(f"--device={each}" for each in GRANTS),
            **machine(request.param, *DEVICES, "-D", str(trace),
                      "-trace", TRANSLATIONS[arch][0]))
        yield SimpleNamespace(arch=arch, report=report,
                              trace=trace.read_text())


def test_each_test_passes_with_each_device(boot):
    assert boot.report.verdict is Verdict.PASSED
    for test in TESTS:
        results = cases(boot.report, test)
        assert [each.outcome for each in results] == [Outcome.PASS] * 4
        for result, stream in zip(results, GRANTS.values()):
            assert re.search(rf"fault \w+ from stream {stream:#x}, write",
                             "\n".join(result.notes))


def test_a_read_is_blocked_and_recorded(boot):
    for result, stream in zip(cases(boot.report, "iommu.permissions"),
                              GRANTS.values()):
        text = "\n".join(result.notes)
        assert re.search(rf"fault \w+ from stream {stream:#x}, read", text)
        assert ("no write-only pages" in text) == (boot.arch == "aarch64")


def test_nvme_passes_through_the_unit(boot):
    results = cases(boot.report, "nvme.")
    assert [each.outcome for each in results] == [Outcome.PASS] * 4
    for result in results:
        assert any(": translating for " in note for note in result.notes)


def test_qemu_translated_what_the_log_says(boot):
    seen = set(re.findall(TRANSLATIONS[boot.arch][1], boot.trace))
    for result in cases(boot.report, "iommu.translate"):
        (bus, target), = re.findall(
            r"bus address (\w+) leads to (\w+)", "\n".join(result.notes))
        assert bus != target and (bus, target) in seen


def test_a_failed_clear_is_logged_with_its_step_and_code(boot):
    for result in cases(boot.report, "iommu.clear-error"):
        assert re.search(
            rf"rejected the command 0x0 0x0 with code {CODES[boot.arch]}\n"
            r".* at 0x\w+: clearing step 1 \(hops: 1\) for object 0xff00 "
            r"failed: .*ERR_DEVICE.* stays out of use",
            "\n".join(result.notes))


@pytest.mark.parametrize("options, fields, missing", [
    (["--takeover"], machine("smmu", *EDU), ["--device"]),
    (["--device=00:04.0"], machine("smmu", *EDU), ["--takeover"]),
    (["--takeover", "--device=00:04.0"],
     {**SMALL, "extra_arguments": EDU}, ["no IOMMU"]),
    ([], SMALL, ["no IOMMU", "--device", "--takeover"]),
], ids=["grant", "takeover", "iommu", "all"])
def test_a_skip_says_what_is_missing(open_lab, options, fields, missing):
    with open_lab("aarch64") as lab:
        report = lab.run("--run=iommu.*", *options, **fields)
        assert report.names(Outcome.SKIP) == TESTS[:-1]
        assert report.names(Outcome.FAIL) == TESTS[-1:]
        reason, = {each.reason for each in report.results[:-1]}
        assert [each for each in ("no IOMMU", "--device", "--takeover")
                if each in reason] == missing
        assert any(each.startswith("FAIL ") and each.endswith(reason)
                   for each in report.results[-1].notes)


def test_an_amd_unit_is_reported_and_dma_goes_past_it(open_lab):
    with open_lab("x86_64") as lab:
        report = lab.run(
            "--takeover", "--run=iommu.revoke,nvme.host-queue", NVME_GRANT,
            **{**SMALL, "nvme": True},
            extra_arguments=("-device", "amd-iommu"))
        assert "AMD-Vi" in report.result("iommu.revoke").reason
        assert report.names(Outcome.PASS) == ["nvme.host-queue"]
