"""Consoles that are slow, misdescribed or on PCI."""

import socket
import struct
import time

from plumblib.log import ktap
from plumblib.log.ktap import Verdict
from plumblib.vm.machine import option_value
from support.guest import WAIT_SECONDS

SMALL = {"cpu_count": 1, "memory_mib": 256, "nvme": False}


def from_banner(serial):
    return serial[serial.index(b"# Plumb "):]


def test_a_reader_that_rests_gets_the_log_and_so_does_the_port_beside_it(
        open_lab):
    """Firmware's console is on both ports. The second one's socket holds a
    few hundred bytes, and then the port stays full."""
    with open_lab("x86_64") as lab, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{lab.folder}"[:100])
        server.listen()
        server.settimeout(WAIT_SECONDS)
        name = option_value(server.getsockname()[1:].decode())
        guest = lab.boot(
            "--run=pci.*", "--finish=halt", **SMALL, extra_arguments=(
                "-chardev", f"socket,id=slow,abstract=on,path={name}",
                "-serial", "chardev:slow"))
        slow = b""
        with server.accept()[0] as reader:
            reader.settimeout(WAIT_SECONDS)
            while b"PLUMB END" not in slow or not slow.endswith(b"\n"):
                if b"# Plumb " in slow and b"console stalled" not in slow:
                    time.sleep(0.5)
                chunk = reader.recv(4096)
                assert chunk
                slow += chunk
        assert guest.wait_for_report().verdict is Verdict.PASSED
        assert b"# firmware's console stalled with EFI_DEVICE_ERROR" in slow
        assert from_banner(slow) == from_banner(guest.serial)


def placeholder_spcr():
    """A 16550 in I/O space, at port 0."""
    table = bytearray(struct.pack("<4sIB", b"SPCR", 80, 1).ljust(80, b"\0"))
    table[40:42] = 1, 8
    table[9] = -sum(table) % 256
    return table


def test_a_takeover_names_its_uart_and_saves_what_it_knows_first(open_lab):
    with open_lab("x86_64") as lab:
        spcr, wire = lab.folder / "spcr", lab.folder / "wire"
        spcr.write_bytes(placeholder_spcr())
        disk = lab.make_disk("EFI/BOOT/BOOTX64.EFI")
        disk.write("EFI/BOOT/plumb.cfg", b"takeover\nconsole=pci:1b36:0002\n"
                   b"run=pci.bars\nfinish=poweroff\n")
        guest = lab.boot_disk(disk, **SMALL, extra_arguments=(
            "-acpitable", f"file={option_value(spcr)}",
            "-chardev", f"file,id=card,path={option_value(wire)}",
            "-device", "pci-serial,chardev=card", "-device", "virtio-gpu-pci"))
        guest.wait_for_exit()
        saved, log = disk.read("EFI/BOOT/plumb-0001.log"), wire.read_bytes()

        assert "; the log goes to the 16550 at port 0x" in guest.text
        assert "KTAP" not in guest.text
        assert ktap.parse(log).verdict is Verdict.PASSED
        assert b"# SPCR: no console at 0x0: a placeholder" in log
        assert ktap.parse(saved).verdict is Verdict.INCOMPLETE
        assert b" function id=1b36:0002 " in saved
        assert b"# a log that ends here is incomplete" in saved
