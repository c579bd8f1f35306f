"""Under U-Boot, which has no PCI protocol. One boot runs it all."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import (NVME_GRANT, WINDOW_BYTES, WINDOW_GRANT,
                                 boot_from_disk)
from support import inventory
from support.debugger import Debugger
from support.disk import DEFAULT_LOADERS
from support.pattern import first_difference, pattern

FIRMWARE = {"x86_64": Path("/usr/lib/u-boot/qemu-x86_64/u-boot.rom"),
            "aarch64": Path("/usr/lib/u-boot/qemu_arm64/u-boot.bin")}
DEVICES = ("edu,addr=9", "pxb-pcie,id=second,bus_nr=128,bus=pcie.0",
           "pcie-root-port,bus=second,chassis=5")
WINDOW, PORT = "00:01.0", "00:02.0"
BLOCKS = f"--run=wc.blocks {WINDOW_GRANT}"

# Each step is a command of U-Boot's, or the arguments for the image.
STEPS = {
    "boot": "setenv boot_targets virtio0; boot",
    "default": "--run=pci.*,firmware.*",
    "dry": f"{BLOCKS} --dry-run",
    "boot-disk": "--bar=1af4:1001/4:force",
    "registers": "--bar=1234:11e8/0",
    "shared": f"--run=nvme.host-queue {NVME_GRANT}",
    # Only arm64 has that node.
    "rename": "setenv tree 0x48000000; fdt addr $fdtcontroladdr; "
              "fdt move $fdtcontroladdr $tree 0x100000; "
              "fdt set /pcie@10000000 compatible vendor,some-pcie-host",
    "other-host": "--run=pci.inventory",
    "out-of-sight": BLOCKS + " --dry-run",
    "restore": "setenv tree $fdtcontroladdr",
    "reset": "pci write.w 0.1.0 4 0; pci write.l 0.1.0 18 0; "
             "pci write.l 0.2.0 18 0",
    "unassigned": BLOCKS,
    "unnumbered": NVME_GRANT,
    "dry-assign": f"{BLOCKS} --assign-pci --dry-run",
    "assign": f"{BLOCKS} --assign-pci --run=nvme.* {NVME_GRANT} --takeover "
              "--run=firmware.cpus,firmware.page-tables --finish=halt",
}
REFUSALS = {
    "boot-disk": "may hold the boot volume",
    "registers": "is not prefetchable",
    "shared": "firmware may be driving it.*add --takeover",
    "unassigned": "is unassigned, which needs --assign-pci",
    "unnumbered": f"{PORT} no bus, which needs --assign-pci",
    "dry-assign": "--assign-pci in a run that is not dry",
}


def perform(guest, step):
    """Gives what the step printed. U-Boot drops keys typed too early."""
    start = len(guest.text)
    if step.startswith("--"):
        step = (f"setenv bootargs --config=none --out=none --finish=return "
                f"{step}; load virtio 0:1 0x44000000 "
                f"{DEFAULT_LOADERS[guest.machine.arch]}; "
                "bootefi 0x44000000 $tree")
    guest.qemu.send(f"{step}; echo; echo DONE\n")
    guest.wait_for("^# PLUMB END" if "--takeover" in step else "^DONE$")
    return guest.text[start:]


@pytest.fixture(scope="module")
def steps(arch, open_lab):
    with open_lab(arch) as lab:
        trace = lab.folder / "trace"
        disk = lab.make_disk(DEFAULT_LOADERS[arch])
        disk.write("EFI/BOOT/plumb.cfg", b"run=mm.pages,wc.blocks\n"
                   b"bar=1af4:1110/2\nfinish=return\n")
        guest = lab.boot_devices(
            boot_from_disk(disk.partitioned()), bios=FIRMWARE[arch],
            cpu_count=2, memory_mib=1536, extra_arguments=(
                "-D", str(trace), "-trace", "pci_cfg_write",
                *(word for each in DEVICES for word in ("-device", each))))
        guest.wait_for("^Net:")
        guest.qemu.send(" ")
        perform(guest, "virtio scan")

        done = {}
        for name, step in STEPS.items():
            start = trace.stat().st_size
            text = perform(guest, step)
            done[name] = SimpleNamespace(
                text=text, report=ktap.parse(text.encode()),
                window=lab.window.read_bytes(),
                written=set(re.findall(r"pci_cfg_write \S+ (\S+)",
                                       trace.read_text()[start:])))
        yield done


@pytest.mark.parametrize("name", ["boot", "assign"])
def test_the_host_sees_the_pattern(steps, name):
    report = steps[name].report
    assert (report.verdict, report.defect) == (Verdict.PASSED, None)
    assert {each.outcome for each in report.results} == {Outcome.PASS}
    assert first_difference(steps[name].window, pattern(
        report.result("wc.blocks"), 0, WINDOW_BYTES)) is None


def test_a_default_run_lists_every_root_and_sizes_nothing(steps):
    report = steps["default"].report
    found = inventory.parse(report.result("pci.inventory").notes)
    assert report.verdict is Verdict.PASSED
    assert found["0000:01:00.0"]["function"]["parent"] == f"0000:{PORT}"
    assert found["0000:80:00.0"]["function"]["parent"] == "0000:80"
    assert "cpu" in found[f"0000:{WINDOW}"]["bar"]
    assert not any("size" in each["bar"] for each in found.values())


def test_the_audit_warns_of_what_u_boot_is_known_to_do(steps, arch):
    kinds = set(re.findall(r"WARN firmware (\S+):", steps["default"].text))
    assert kinds == {
        "entry-controls", "cacheable-hole", "page-zero", "writable-code",
        *{"x86_64": ["acpi-placement", "table-in-free-ram", "mtrr-mask",
                     "ram-type"], "aarch64": []}[arch]}


@pytest.mark.parametrize("name", ["default", "dry", *REFUSALS])
def test_nothing_is_written_without_a_grant(steps, name):
    assert steps[name].written == set()
    assert steps[name].window == steps["boot"].window


def test_assigning_writes_only_to_what_was_unset(steps):
    assert steps["assign"].written >= {WINDOW, PORT}
    assert "00:09.0" not in steps["assign"].written


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_says_why(steps, name):
    assert steps[name].report.verdict is Verdict.USAGE
    assert re.search(REFUSALS[name], steps[name].text), steps[name].text


def test_a_host_that_is_not_ecam_is_named(steps, arch):
    assert (arch == "aarch64") == bool(re.search(
        r"WARN machine not-ecam: .* pcie@10000000 \(vendor,some-pcie-host\)",
        steps["other-host"].text))
    assert (arch == "aarch64") == (
        "no PCI function has that ID; Plumb cannot search behind pcie@"
        in steps["out-of-sight"].text)


def test_the_clock_is_right_though_the_stall_is_not(steps, arch):
    """On x86-64, U-Boot takes the TSC for 1 GHz."""
    line = re.search(r"^# clock: (.*)", steps["boot"].text, re.M)[1]
    assert re.match({"x86_64": "timed by the 8254|.*stall.*; 8254",
                     "aarch64": "as the CPU states"}[arch], line), line


def test_a_stale_selector_is_not_loaded_again(open_lab):
    """U-Boot 2025.01 leaves in FS a selector that now names its TSS. Here
    the debugger does that to edk2, with a descriptor that it does not use."""
    with open_lab("x86_64") as lab:
        debugger = Debugger(lab, "--run=pci.config", "--finish=poweroff",
                            cpu_count=1, memory_mib=256, nvme=False)
        registers = debugger.guest.qmp.monitor("info registers")
        gdt = int(re.search(r"GDT= +(\w+)", registers)[1], 16)
        assert debugger.values("$fs", after=(
            "set $fs = 8", f"set *(char *){gdt + 8 + 5:#x} = 0x8b")) == [8]
        debugger.resume()
        assert debugger.guest.wait_for_report().verdict is Verdict.PASSED
        assert "Exception" not in debugger.guest.text
        debugger.guest.wait_for_exit()
