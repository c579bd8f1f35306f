"""The default suites, on each kind of machine and in both modes.

`make test` boots the covering subset, and `make matrix` all of them.
"""

import os
import random
import re
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import END, RESULT, Outcome, Verdict
from plumblib.vm.machine import NVME_GRANT, SERVICE_ADDRESS, WINDOW_BYTES, Nic
from support.lab import SKIP_SLOW
from support.matrix import BESIDE, KINDS, MODES, TAKING_OVER
from support.pattern import first_difference, pattern
from support.readers import prove
from support.receivers import Listener, receiver

# Neither end is on a page boundary, so only the pages between are written.
GRANT = "--bar=1af4:1110/2@0xff08+0x20100"
WRITTEN = 0x10000, 0x30000
BACKGROUND = random.Random(1).randbytes(WINDOW_BYTES)

WHOLE_MATRIX = os.environ.get("PLUMB_MATRIX") == "all"


@pytest.fixture(
    scope="module", ids=lambda each: f"{each[0]}-{each[1].split()[0]}",
    params=[(name, mode) for name, kind in KINDS.items()
            for mode in (MODES if WHOLE_MATRIX else kind.covering)])
def boot(request, open_lab):
    name, mode = request.param
    kind = KINDS[name]
    # These take long, and know nothing of the mode.
    slow = [SKIP_SLOW] * (not WHOLE_MATRIX and (
        mode == TAKING_OVER or kind.fields["cpu_count"] > 4))
    with open_lab(kind.arch) as lab:
        lab.window.write_bytes(BACKGROUND)
        guest = lab.run_to_end(
            "--run=*", GRANT, NVME_GRANT, "--duration=0.02", *slow,
            *MODES[mode], *kind.options, **kind.fields)
        yield SimpleNamespace(lab=lab, guest=guest, report=guest.report,
                              description=kind.description, mode=mode)


def test_each_suite_passes(boot):
    assert boot.report.verdict is Verdict.PASSED
    passed = {name.split(".")[0] for name in boot.report.names(Outcome.PASS)}
    assert passed >= {"mm", "smp", "unwind", "pci", "wc", "nvme"}
    assert not passed & {"selftest", "bench"}


def test_the_audit_of_firmware_is_whole_and_short(boot):
    assert {f"firmware.{name}" for name in (
        "attributes", "entry", "memory-map", "memory-types", "page-tables"
    )} <= set(boot.report.names(Outcome.PASS))
    assert re.search(r"firmware gives [1-9]\d* BARs a type", boot.guest.text)
    assert not re.search("not checked: .*(page tables|memory types)",
                         boot.guest.text)
    kinds = re.findall(r"WARN firmware (\S+):", boot.guest.text)
    assert len(kinds) == len(set(kinds)) and "writable-code" in kinds
    assert ("dtb-placement" in kinds) == ("(device tree" in boot.guest.text)
    assert set(kinds) <= {"writable-code", "page-zero", "cacheable-hole",
                          "dtb-placement"}


def test_the_log_describes_this_machine_and_mode(boot):
    for expected in boot.description:
        assert re.search(expected, boot.guest.text), expected
    assert f"# run: {boot.mode}," in boot.guest.text


def test_the_log_says_where_the_clocks_rate_came_from(boot):
    rate, choice, sources = re.search(
        r"counter at (\d+ kHz)\n# clock: (.*?);(.*)", boot.guest.text).groups()
    source = "CPU" if choice == "as the CPU states" else "stall"
    assert f" {source} {rate}" in sources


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
    # Guesses from the stack may rightly repeat, and so may a refused DMA.
    assert not [one for one, other in zip(lines, lines[1:]) if one == other
                and not re.match(r"#   \[\?\]|# .* from stream 0x", one)]


def test_the_window_holds_the_pattern_and_the_rest_is_unchanged(boot):
    start, end = WRITTEN
    written = pattern(boot.report.result("wc.blocks"), start, end)
    assert not first_difference(
        boot.lab.window.read_bytes(),
        BACKGROUND[:start] + written + BACKGROUND[end:])


def test_reading_back_claims_no_combining(boot):
    notes = "\n".join(boot.report.result("wc.blocks").notes)
    assert re.findall(r"combining=(\w+)", notes) == ["unknown"]


@pytest.mark.parametrize("arch, mode", [
    ("x86_64", TAKING_OVER),
    *([("x86_64", BESIDE), ("aarch64", BESIDE), ("aarch64", TAKING_OVER)]
      if WHOLE_MATRIX else [])])
def test_with_no_uart_and_no_display_the_verdict_still_leaves(lab, mode):
    with receiver(Listener) as listener:
        guest = lab.boot(
            GRANT, "--duration=0.02", SKIP_SLOW, *MODES[mode],
            "--finish=poweroff",
            "--net=dhcp", f"--report=tcp://{SERVICE_ADDRESS}:5140",
            uart=False, cpu_count=2,
            nics=(Nic(services=((5140, listener.relay),)),))
        guest.wait_for_exit()
        log, = listener.wait_for(1)
    assert not guest.serial
    report = ktap.parse(log)
    assert report.verdict is Verdict.PASSED, log.decode()
    assert "wc.blocks" in report.names(Outcome.PASS)


def test_a_cpu_without_gigabyte_pages_gets_none(open_lab):
    """There is RAM enough for one, so only the CPU's limit prevents it."""
    with open_lab("x86_64") as lab:
        guest = lab.run_to_end("--run=mm.pages,mm.layout", cpu="qemu64")
        assert guest.report.verdict is Verdict.PASSED
        assert "page size 2 MiB" in guest.text
        assert not re.search("(page size|x) 1 GiB", guest.text)
