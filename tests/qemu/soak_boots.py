"""Many boots in a row, and many runs from one shell: part of `make soak`."""

import os
import random
import re
from itertools import cycle, islice

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.known import known_options
from plumblib.vm.machine import GUEST_ADDRESS, NVME_GRANT, WINDOW_GRANT, Nic
from support.matrix import MODES

BOOTS = int(os.environ.get("PLUMB_BOOTS", 200))
SHELL_RUNS = int(os.environ.get("PLUMB_SHELL_RUNS", 100))

OPTIONS = f"{WINDOW_GRANT}@0+64K", NVME_GRANT, "--duration=0.05"
# Each uses other services of firmware's, and so could keep other memory.
SHELL_VERDICTS = {
    " ".join(OPTIONS): Verdict.PASSED,
    "--run=selftest.crash": Verdict.FAILED,
    "--rnu": Verdict.USAGE,
    f"--run=nvme.*,smp.* {NVME_GRANT} --profile": Verdict.PASSED,
    f"--run=net.transmit --net={GUEST_ADDRESS}/24": Verdict.PASSED}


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
    warm_up = 2 * len(SHELL_VERDICTS)
    options = list(islice(cycle(SHELL_VERDICTS), warm_up + SHELL_RUNS))
    # One name for all, as firmware's FAT driver caches each name in a folder.
    known = " ".join(known_options(lab.arch))
    runs = [f"plumb.efi --out=run.log {known} {each}\r\nrm -q run.log"
            for each in options]
    # With a boot order, firmware leaves its own network stack off. That one
    # loses memory whenever it restarts, with or without Plumb.
    guest = lab.boot_shell(
        lab.make_disk(),
        [*runs[:warm_up], "memmap", *runs[warm_up:], "memmap"],
        cpu_count=2, memory_mib=512, nics=(Nic(),),
        extra_arguments=("-global", "virtio-blk-pci.bootindex=0"))
    for _ in runs:
        guest.wait_for("^# PLUMB END ")
    guest.wait_for_exit()

    assert [each.verdict for each in ktap.parse_runs(guest.serial)] == [
        SHELL_VERDICTS[each] for each in options]
    before, after = (int(pages.replace(",", "")) for pages in re.findall(
        r"Available *: +([\d,]+) Pages", guest.text))
    print(f"{lab.arch}: {before} free pages before the runs, {after} after")
    assert after >= before
