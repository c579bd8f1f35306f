"""The monitor, typed at from the shell and driven by the manual's script."""

import re
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Verdict
from plumblib.vm.machine import WINDOW_GRANT, Machine, boot_directly
from support.guest import WAIT_SECONDS

EDU = "1234:11e8"
WINDOW = WINDOW_GRANT.removeprefix("--bar=")
UP, RIGHT, LEFT = "\x1b[A", "\x1b[C", "\x1b[D"
DEVICES = ("-device", "pcie-root-port,id=above,chassis=1",
           "-device", "edu,bus=above")
# Longer than a line of the log, with its option at the very end.
LONG_RUN = f"grant {WINDOW}; run wc.blocks{' ' * 500}--dry-run"
# Each line, and the accesses that it must make: direction, offset and bytes.
TYPED = {
    "pci": [],
    f"read32 {EDU}/0+0": [("read", 0, 4)],
    f"write32 {EDU}/0+4 0x1234": [("write", 4, 4)],
    f"read32 {EDU}/0+4": [("read", 4, 4)],
    f"{UP}{UP}{LEFT}0x0{RIGHT}\b": [("read", 0, 4)],
    f"write64 {EDU}/0+0x80 7; read64 {EDU}/0+0x80": [
        ("write", 0x80, 8), ("read", 0x80, 8)],
    f"loop 5 write32 {EDU}/0+4 1": [("write", 4, 4)] * 5,
    f"dump {EDU}/0+0 8": [("read", 0, 4), ("read", 4, 4)],
    f"lookup {EDU}/0+4": [],
    f"write32 {EDU}/0+1M 0; read32 {EDU}/0+0": [],
    f"write8 {EDU}/config+0x3c 9; read8 {EDU}/config+0x3c": [],
    "read64 0x8": [],
    # In the middle of a range that nothing has granted.
    f"fill {WINDOW}+4K 128 0x55aa loop wc": [],
    f"grant {WINDOW}@64K+64K; run wc.blocks,firmware.memory-map": [],
    f"# not now; write32 {EDU}/0+4 2": [],
}


def type_line(guest, line):
    """Gives its output, up to that of a second line which only fails."""
    start = len(guest.text)
    guest.qemu.send(f"{line}\r\nthe-end\r\n")
    guest.wait_for('^error: there is no command "the-end"')
    return "\n".join(guest.text[start:].splitlines()[1:-2])


@pytest.fixture(scope="module")
def session(arch, open_lab):
    with open_lab(arch) as lab:
        disk, trace = lab.make_disk(), lab.folder / "trace"
        guest = lab.boot_shell(
            disk, ["plumb.efi --monitor", "echo back with %lasterror%",
                   f'plumb.efi --out=none --do="{LONG_RUN}"'],
            cpu_count=1, nvme=False,
            extra_arguments=(*DEVICES, "-D", str(trace)))
        guest.wait_for("^This is Plumb's monitor")
        guest.qmp.monitor("trace-event memory_region_ops_* on")
        outputs = [type_line(guest, line) for line in TYPED]
        guest.qemu.send(f"dump {WINDOW} 1K; write32 {EDU}/0+4 3\r")
        guest.wait_for("^00000160:")
        type_line(guest, "q")
        guest.qmp.monitor("trace-event memory_region_ops_* off")
        guest.qemu.send("exit\r")
        guest.wait_for_exit()
        yield SimpleNamespace(
            outputs=outputs, text=guest.text, trace=trace.read_text(),
            log=disk.read("plumb-0001.log"), window=lab.window.read_bytes())


def test_it_finds_edu_and_reads_what_was_written(session):
    tree, first, _, inverse, recalled, wide, *_ = session.outputs
    assert re.search(rf"PCI bridge: Red Hat\n  \S+  {EDU} .*\(edu\)", tree)
    assert [each.splitlines()[-1] for each in (
        first, inverse, recalled, wide, session.outputs[10])] == [
        "0x010000ed", "0xffffedcb", "0x010000ed", "0x0000000000000007", "0x09"]
    assert "00000000: 010000ed fffffffe" in session.outputs[7]
    assert re.search(r"page size 4 KiB, r-- .*\neffective type: (UC|Device)",
                     session.outputs[8])


def test_the_device_sees_exactly_what_was_typed(session):
    seen = re.findall(r"memory_region_ops_(\w+) .* addr 0x(\w+) .* "
                      r"size (\d) name 'edu-mmio'", session.trace)
    assert [(way, int(address, 16) % 2**20, int(size))
            for way, address, size in seen] == sum(TYPED.values(), [])
    assert session.window[:64 * 1024] == (
        bytes(4096) + (0x55aa).to_bytes(8, "little") * 16).ljust(65536, b"\0")


def test_it_survives_a_refusal_and_a_fault_and_returns_to_the_shell(session):
    assert session.outputs[9].startswith("error: the range ends outside BAR 0")
    assert re.fullmatch("error: .*read at 0x8, not mapped.*",
                        session.outputs[11])
    assert "\nback with 0x0\n" in session.text


def test_a_long_run_command_keeps_its_last_option(session):
    assert "ok 1 wc.blocks # SKIP this is a dry run" in session.text


def test_its_runs_can_audit_firmware(session):
    assert "\nok 2 firmware.memory-map\n" in session.text


def test_the_log_file_has_the_session_and_its_runs(session):
    assert f"plumb> read32 {EDU}/0+4\n0xffffedcb\n".encode() in session.log
    assert [(run.verdict, run.results[0].name)
            for run in ktap.parse_runs(session.log)] == [
        (Verdict.PASSED, "wc.blocks"), (Verdict.PASSED, "monitor")]


def test_the_manuals_script_drives_it_after_a_takeover(open_lab, root):
    script = re.search(r"```python\n(.*?)```",
                       (root / "docs/monitor.md").read_text(), re.DOTALL)[1]
    assert len(script.splitlines()) <= 10
    with open_lab("aarch64") as lab:
        machine = Machine("aarch64", cpu_count=1, extra_arguments=DEVICES)
        command = machine.command(
            boot_directly(lab.image, ["--takeover", "--monitor"]))
        done = subprocess.run(
            [sys.executable, "-c", script, shlex.join(command)],
            capture_output=True, text=True, timeout=3 * WAIT_SECONDS)
    assert (done.stdout, done.stderr) == ("0xffffedcb\n", "")
