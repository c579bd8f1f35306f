"""The default suites, on each kind of machine and in both modes."""

import random
import re
from types import SimpleNamespace

import pytest

from plumblib.ktap import END, RESULT, Outcome, Verdict
from plumblib.machine import WINDOW_BYTES
from support.pattern import first_difference, pattern
from support.readers import prove

# Neither end is on a page boundary, so only the pages between are written.
GRANT = "--bar=1af4:1110/2@0xff08+0x20100"
WRITTEN = 0x10000, 0x30000
BACKGROUND = random.Random(1).randbytes(WINDOW_BYTES)

EL2 = ("virtualization=on", "gic-version=3")
SMALL = {"memory_mib": 128, "cpu_count": 1}
# The architecture, fields of Machine, and what the log must say about it.
MACHINES = {
    "q35": ("x86_64", {}, r"CPUs: 4 \(ACPI"),
    "qemu64-128M": ("x86_64", {"cpu": "qemu64", **SMALL}, "RAM: 12[78] MiB"),
    "el1": ("aarch64", {}, "at EL1"),
    "el2": ("aarch64", {"board_options": EL2}, "at EL2"),
    "device-tree": (
        "aarch64", {"board_options": ("acpi=off",)}, r"CPUs: 4 \(device tree"),
    "a57-el2-128M": (
        "aarch64", {"cpu": "cortex-a57", "board_options": EL2, **SMALL},
        r"MIDR 0x411fd07\w, at EL2"),
}
MODES = {"beside firmware": [], "taking over": ["--takeover"]}


@pytest.fixture(
    scope="module", ids=lambda each: f"{each[0]}-{each[1].split()[0]}",
    params=[(machine, mode) for machine in MACHINES for mode in MODES])
def boot(request, open_lab):
    machine, mode = request.param
    arch, fields, description = MACHINES[machine]
    with open_lab(arch) as lab:
        lab.window.write_bytes(BACKGROUND)
        guest = lab.run_to_end(
            GRANT, "--duration=0.02", *MODES[mode], **fields)
        yield SimpleNamespace(lab=lab, guest=guest, report=guest.report,
                              description=description, mode=mode)


def test_each_suite_passes(boot):
    assert boot.report.verdict is Verdict.PASSED
    passed = {name.split(".")[0] for name in boot.report.names(Outcome.PASS)}
    assert passed >= {"mm", "unwind", "pci", "wc"}
    assert not passed & {"selftest", "bench"}


def test_the_log_describes_this_machine_and_mode(boot):
    assert re.search(boot.description, boot.guest.text)
    assert f"# run: {boot.mode}," in boot.guest.text


def test_prove_accepts_the_raw_log(boot):
    result = prove(boot.guest.serial)
    assert result.returncode == 0, result.stdout
    assert f"Tests={boot.report.plan}," in result.stdout


def test_no_line_is_wrapped_doubled_or_interleaved(boot):
    serial = boot.guest.serial
    assert serial.count(b"# Plumb ") == 1
    run = serial[serial.index(b"\n# Plumb ") + 1:]
    assert re.fullmatch(rb"([ -~]+\r\n)+", run)

    lines = run.decode().splitlines()
    assert END.fullmatch(lines[-1])
    assert [line for line in lines
            if not line.startswith("# ") and not RESULT.fullmatch(line)] == [
        "KTAP version 1", f"1..{boot.report.plan}"]
    assert [line for line in lines if line.startswith("# RUN ")] == [
        f"# RUN {each.name}" for each in boot.report.results]
    assert all(f"RUN {each.name}" in each.notes
               for each in boot.report.results)
    # Guesses from the stack may rightly repeat.
    assert not [one for one, other in zip(lines, lines[1:])
                if one == other and not one.startswith("#   [?]")]


def test_the_window_holds_the_pattern_and_the_rest_is_unchanged(boot):
    start, end = WRITTEN
    written = pattern(boot.report.result("wc.blocks"), start, end)
    assert not first_difference(
        boot.lab.window.read_bytes(),
        BACKGROUND[:start] + written + BACKGROUND[end:])


def test_reading_back_claims_no_combining(boot):
    notes = "\n".join(boot.report.result("wc.blocks").notes)
    assert re.findall(r"combining=(\w+)", notes) == ["unknown"]


def test_a_cpu_without_gigabyte_pages_gets_none(open_lab):
    """There is RAM enough for one, so only the CPU's limit prevents it."""
    with open_lab("x86_64") as lab:
        guest = lab.run_to_end("--run=mm.pages,mm.layout", cpu="qemu64")
        assert guest.report.verdict is Verdict.PASSED
        assert "page size 2 MiB" in guest.text
        assert not re.search("(page size|x) 1 GiB", guest.text)
