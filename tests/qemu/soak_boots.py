"""Many boots in a row, and many runs from one shell: part of `make soak`."""

import os
import random
import re

import pytest

from plumblib import ktap
from plumblib.ktap import Outcome, Verdict
from plumblib.machine import NVME_GRANT, WINDOW_GRANT, Nic
from support.matrix import MODES

BOOTS = int(os.environ.get("PLUMB_BOOTS", 200))
SHELL_RUNS = int(os.environ.get("PLUMB_SHELL_RUNS", 100))

OPTIONS = f"{WINDOW_GRANT}@0+64K", NVME_GRANT, "--duration=0.05"
# Each uses other services of firmware's, and so could keep other memory.
SHELL_OPTIONS = [
    " ".join(OPTIONS), "--run=selftest.crash", "--net=dhcp --run=net.*",
    "--rnu", f"--run=nvme.*,smp.* {NVME_GRANT} --profile"]
SHELL_VERDICTS = [Verdict.PASSED, Verdict.FAILED, Verdict.PASSED,
                  Verdict.USAGE, Verdict.PASSED]


@pytest.mark.parametrize("number", range(BOOTS))
def test_a_boot_with_a_new_seed_passes(lab, number):
    """The log of a failure names the seed."""
    mode = list(MODES.values())[number % 2]
    report = lab.run(*OPTIONS, *mode, f"--seed={random.getrandbits(32)}",
                     cpu_count=1 + number // 2 % 4)
    assert report.verdict is Verdict.PASSED
    assert {"wc.blocks", "nvme.cmb-queue"} <= set(report.names(Outcome.PASS))


def test_runs_from_one_shell_lose_no_memory(lab):
    # Firmware's own pools and caches fill during the first rounds.
    warm_up = 2 * len(SHELL_OPTIONS)
    # One log for all, as firmware's FAT driver caches each name in a folder.
    runs = ["plumb.efi --out=run.log "
            + SHELL_OPTIONS[number % len(SHELL_OPTIONS)]
            for number in range(warm_up + SHELL_RUNS)]
    guest = lab.boot_shell(
        lab.make_disk(),
        [*runs[:warm_up], "memmap", *runs[warm_up:], "memmap"],
        cpu_count=2, memory_mib=512, nics=(Nic(),),
        # Without a boot order, firmware would try the network first.
        extra_arguments=("-global", "virtio-blk-pci.bootindex=0"))
    for _ in runs:
        guest.wait_for("^# PLUMB END ")
    guest.wait_for_exit()

    assert [each.verdict for each in ktap.parse_runs(guest.serial)] == [
        SHELL_VERDICTS[number % len(SHELL_VERDICTS)]
        for number in range(len(runs))]
    before, after = (int(pages.replace(",", "")) for pages in re.findall(
        r"Available *: +([\d,]+) Pages", guest.text))
    print(f"{lab.arch}: {before} free pages before the runs, {after} after")
    assert after >= before
