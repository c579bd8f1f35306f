"""The ways to start the image without a shell, what it leaves alone, and the
ways that it ends."""

import os
import struct
from contextlib import suppress

import pytest

from plumblib.errors import DeadlineError
from plumblib.log import ktap
from plumblib.log.ktap import Outcome
from plumblib.vm.known import known_faults
from plumblib.vm.machine import WINDOW_BYTES, WINDOW_GRANT
from support.debugger import Debugger
from support.disk import DEFAULT_LOADERS
from support.guest import WAIT_SECONDS
from support.pattern import first_difference

UEFI_ARGUMENTS = {"x86_64": ("$rcx", "$rdx"), "aarch64": ("$x0", "$x1")}


def test_binary_load_options_are_ignored_with_a_note(lab):
    guest = lab.boot(extra_arguments=("-append", "\x01\x02 version"),
                     image=lab.image)
    guest.wait_for("^# RUN ")
    assert "bytes of LoadOptions that are not UCS-2 text" in guest.text


def test_removable_media_runs_the_defaults_harmlessly_and_saves_a_log(lab):
    disk = lab.make_disk(DEFAULT_LOADERS[lab.arch])
    guest = lab.boot_disk(disk, cpu_count=1)
    report = guest.wait_for_report()
    # A key counts only once the verdict is up. The boot manager then goes on.
    for _ in range(WAIT_SECONDS):
        guest.qemu.send(" ")
        with suppress(DeadlineError):
            guest.wait_for("BdsDxe: ", seconds=1)
            break
    assert "BdsDxe: " in guest.text.partition("# PLUMB END")[2]

    faults = [each.test for each in known_faults(lab.arch, [])]
    assert report.defect is None
    assert [name for name in report.names(Outcome.FAIL)
            if not name.startswith(tuple(faults))] == []
    assert "LoadOptions" not in guest.text
    assert "--bar" in report.result("wc.blocks").reason
    assert not first_difference(lab.window.read_bytes(), bytes(WINDOW_BYTES))
    saved = disk.read("EFI/BOOT/plumb-0001.log").decode()
    assert saved.startswith("# Plumb ") and saved in guest.text
    assert ktap.parse(saved.encode()).end == report.end


def test_a_takeover_cancels_the_watchdog_survives_a_stale_key_and_halts(lab):
    debugger = Debugger(lab, "--takeover", "--run=pci.bars")
    first, second = UEFI_ARGUMENTS[lab.arch]
    debugger.run_to("efi_cancel_watchdog")
    assert debugger.values(first, after=(
        "hbreak *efi.boot->SetWatchdogTimer", "continue")) == [0]

    debugger.run("hbreak *efi.boot->ExitBootServices", "continue",
                 f"set {second} = {second} + 1")
    assert "# PLUMB END verdict=pass" in debugger.run_to("cpu_halt")[-1]
    # Firmware clears this once it has let go.
    assert debugger.values("efi.system->BootServices") == [0]


@pytest.mark.parametrize("name, action, reason", [
    ([], "poweroff", "guest-shutdown"),
    (["\\EFI\\my tools\\plumb.efi"], "reset", "guest-reset"),
], ids=["unnamed-poweroff", "named-reset"])
def test_load_options_apply_with_or_without_a_name(lab, name, action, reason):
    # Paused, so that the monitor is listening before the machine ends.
    guest = lab.boot(*name, "--takeover", "--run=pci.bars",
                     f"--finish={action}", extra_arguments=("-S",))
    guest.qmp.execute("cont")
    assert guest.wait_for_report().names(Outcome.PASS) == ["pci.bars"]
    assert "no log file: the image was not loaded from a folder" in guest.text
    assert guest.qmp.wait_for_event("SHUTDOWN")["reason"] == reason


def test_ram_that_firmware_would_not_choose_stays_untouched(open_lab):
    """This firmware chooses the top of RAM, so the debugger lowers the
    ceiling. The host's file shows what was written."""
    gib, first_address = 1 << 30, 1 << 30
    with open_lab("aarch64") as lab:
        ram = lab.folder / "ram"
        debugger = Debugger(
            lab, "--run=mm.addresses,mm.pages", "--paging=4k", "--takeover",
            cpu_count=1, memory_mib=4096, nvme=False,
            board_options=("memory-backend=ram",), extra_arguments=(
                "-object",
                f"memory-backend-file,id=ram,size=4G,share=on,mem-path={ram}"))
        debugger.run("hbreak *memmap_set_ceiling", "continue",
                     f"set $x1 = {first_address + gib}")
        log = "\n".join(debugger.run_to("cpu_halt"))
        with ram.open("rb") as file:
            # Past the pages that the host may have filled around a write.
            assert file.seek(gib + (4 << 20), os.SEEK_DATA) >= 3 * gib
        ram.unlink()
    assert "verdict=pass pass=2" in log
    assert "not checked: high RAM: firmware allocates nothing from 0x8" in log


def test_excluded_ram_is_unmapped_and_a_running_watchdog_is_kept_quiet(
        open_lab):
    """This board has no SBSA watchdog, so the window stands in for its two
    register frames."""
    start, length, refresh = 0x50000000, 0x2000000, 0x1000
    watchdog = "'main.c'::testbed.survey.platform.sbsa_watchdog"
    window = "'main.c'::testbed.survey.grants.bars[0].range.base.value"
    with open_lab("aarch64") as lab:
        with lab.window.open("r+b") as frames:
            frames.write(b"\1".ljust(refresh, b"\0") + b"\xff" * 4)
        debugger = Debugger(
            lab, f"--exclude={start:#x}+{length:#x}", WINDOW_GRANT,
            "--run=mm.layout.4k", "--timeout=40", "--takeover",
            cpu_count=1, memory_mib=1024, nvme=False)
        debugger.run("hbreak *board_watchdog_prepare", "continue",
                     f"set {watchdog}.control.value = {window}",
                     f"set {watchdog}.refresh.value = {window} + {refresh}")
        log = "\n".join(debugger.run_to("cpu_halt"))
        mapped = ["gpa:" in debugger.guest.qmp.monitor(f"gva2gpa {each:#x}")
                  for each in (start - 1, start, start + length - 1,
                               start + length)]
        frames = lab.window.read_bytes()

    assert "verdict=pass pass=1" in log
    assert mapped == [True, False, False, True]
    assert "the SBSA one is running, and Plumb refreshes it" in log
    status, due = struct.unpack_from("<I12xQ", frames)
    assert status == 0 and frames[refresh:refresh + 4] == bytes(4)
    # Plain memory adds up what each refresh gave: on adopting it, before the
    # test, and after it. The counter runs at 62.5 MHz.
    assert due == 3 * (40 + 60 + 300) * 62_500_000
