"""What someone at the machine meets: plumb.cfg, the screen, and a reset."""

import re
import time
from collections import Counter

from plumblib.errors import DeadlineError
from plumblib.log import ktap
from plumblib.log.ktap import Outcome
from support.disk import DEFAULT_LOADERS
from support.guest import POLL_SECONDS, WAIT_SECONDS

RED, GREEN = bytes.fromhex("ff5f56"), bytes.fromhex("4cd964")
UUID = "00112233-4455-6677-8899-aabbccddeeff"
DISPLAYS = {"x86_64": "VGA", "aarch64": "ramfb"}


def wait_for_banner(lab, guest, colour):
    """QEMU's own screenshot, once it has a band of that colour."""
    path = lab.folder / "screen.ppm"
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        guest.qmp.execute("screendump", filename=str(path))
        _, size, _, pixels = path.read_bytes().split(b"\n", 3)
        row_bytes = 3 * int(size.split()[0])
        rows = Counter(pixels[start:start + row_bytes]
                       for start in range(0, len(pixels), row_bytes))
        band = [row[row.find(colour):row.rfind(colour)]
                for row in rows.elements() if colour * 100 in row]
        lettered = sum(bytes(3) in row for row in band)
        if len(band) - lettered >= 6 and lettered >= 24:
            return
        time.sleep(POLL_SECONDS)
    raise DeadlineError("the verdict did not come on the screen")


def test_from_a_stick_the_file_chooses_and_the_verdict_waits_for_a_key(lab):
    loader = DEFAULT_LOADERS[lab.arch]
    disk = lab.make_disk(loader)
    disk.write("EFI/BOOT/plumb.cfg",
               "# Us\r\n--RUN = selftest.fail , pci.bars\r\n".encode("utf-16"))
    guest = lab.boot_disk(
        disk, cpu_count=1, extra_arguments=(
            "-device", DISPLAYS[lab.arch],
            "-smbios", "type=1,manufacturer=Acme,product=Anvil 2,"
            "serial=007 A", "-uuid", UUID))
    report = guest.wait_for_report()
    wait_for_banner(lab, guest, RED)

    assert [each.name for each in report.results] == [
        "selftest.fail", "pci.bars"]
    assert {"options: --run=selftest.fail,pci.bars", "machine: Acme Anvil 2",
            "serial: 007 A", f"UUID: {UUID}",
            "with no --finish, the verdict will stay for 30 s or until a key"
            } <= set(report.results[0].notes)
    run = guest.serial[guest.serial.index(b"KTAP"):]
    assert b"\x1b" not in run[:run.index(b"PLUMB END")]


def test_a_takeover_shows_its_verdict_and_leaves_its_log_to_the_next_boot(lab):
    disk = lab.make_disk()
    disk.write("plumb.cfg", b"takeover\nrun=pci.bars\n")
    disk.write("bad.cfg", b"run=pci.bars\n\ntakover\n")
    disk.write("halt", b"")
    guest = lab.boot_shell(
        disk, ["if exist halt then", "rm -q halt", "plumb.efi", "endif",
               "plumb.efi --config=none --run=pci.config",
               "plumb.efi --config=none --run=pci.config",
               "plumb.efi --config=bad.cfg", "plumb.efi --config=absent.cfg"],
        cpu_count=1, extra_arguments=("-device", DISPLAYS[lab.arch],
                                      "-action", "reboot=reset"))
    guest.wait_for_report()
    wait_for_banner(lab, guest, GREEN)
    guest.qmp.execute("system_reset")
    guest.wait_for("UEFI Interactive Shell")
    guest.qemu.send(" ")
    guest.wait_for_exit()

    taken, *_, mistyped, absent = ktap.parse_runs(guest.serial)
    assert taken.names(Outcome.PASS) == ["pci.bars"]
    assert ktap.parse(disk.read("plumb-0002-recovered.log")).end == taken.end
    assert ktap.parse(disk.read("plumb-0001.log")).end is None
    assert len(re.findall("earlier takeover", guest.text)) == 1
    assert mistyped.usage_errors == [
        "\\bad.cfg, line 3: --takover: unknown option; "
        "did you mean --takeover?"]
    assert absent.usage_errors == [
        "--config=absent.cfg: it cannot be read: EFI_NOT_FOUND "
        "(from the command line)"]


def test_each_run_has_the_screen_to_itself(open_lab):
    with open_lab("x86_64") as lab:
        guest = lab.boot_shell(
            lab.make_disk(), ["plumb.efi --run=pci.bars", "pause -q",
                              "plumb.efi --run=pci.bars --soak=1h", "pause -q",
                              "plumb.efi --run=selftest.hang --timeout=600"],
            cpu_count=1, extra_arguments=("-device", "VGA"))
        wait_for_banner(lab, guest, GREEN)
        guest.qemu.send(" ")
        guest.wait_for("# ROUND 100 ")
        path = lab.folder / "screen.ppm"
        guest.qmp.execute("screendump", filename=str(path))
        # Firmware's text has a black ground, and the soak's only its banner.
        pixels = path.read_bytes()
        assert bytes(3) not in pixels[len(pixels) // 5:]
        # Ctrl-C would end the shell's script too.
        guest.qemu.send("\x1b")
        guest.wait_for("^# PLUMB END verdict=fail")
        wait_for_banner(lab, guest, RED)
        guest.qemu.send(" ")
        guest.wait_for("# RUN selftest.hang")
        guest.qmp.execute("screendump", filename=str(path))
        pixels = path.read_bytes()
        assert RED * 8 not in pixels and len(set(pixels[100:])) > 1
