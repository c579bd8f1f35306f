"""A golden file on ten boots of its machine, and on each lesser machine: part
of `make soak`. PLUMB_GOLDEN_RUN shortens the plan."""

import os

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import NVME_GRANT, WINDOW_GRANT
from support.golden import FIRMWARE, fields, make_golden

RUN = os.environ.get("PLUMB_GOLDEN_RUN", "*")


@pytest.fixture(scope="module")
def golden(arch, open_lab, root):
    with open_lab(arch) as lab:
        guest = lab.run_to_end(f"--run={RUN}", f"{WINDOW_GRANT}@0+64K",
                               NVME_GRANT, "--duration=0.05", **fields())
        return make_golden(root, guest.text, "--grants")


def boot(lab, golden, **changes):
    disk = lab.make_disk()
    disk.write("plumb.cfg", golden)
    return lab.boot_shell(
        disk, ["plumb.efi"], **fields(**changes)).wait_for_report()


@pytest.mark.parametrize("number", range(10))
def test_its_own_machine_passes(lab, golden, number):
    assert boot(lab, golden).verdict is Verdict.PASSED


@pytest.mark.parametrize("change, value, test", [
    ("cpus", 1, "machine.expect"), ("mib", 256, "machine.expect"),
    ("firmware", FIRMWARE.replace("v2", "v1"), "machine.expect"),
    ("card", False, "pci.expect"), ("bar", "1M", "pci.expect"),
    ("width", 8, "pci.expect")], ids=lambda each: str(each)[:8])
def test_a_lesser_machine_fails(lab, golden, change, value, test):
    report = boot(lab, golden, **{change: value})
    assert report.verdict is Verdict.FAILED
    assert test in report.names(Outcome.FAIL)
