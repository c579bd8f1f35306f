"""Tests that go wrong on purpose, and the backtraces that they print."""

import re
from types import SimpleNamespace

import pytest

from elf import Elf
from plumblib.log.ktap import Outcome, Verdict
from support.readers import addr2line, backtrace, prove

FAILING = ["selftest.fail", "selftest.crash", "selftest.overflow"]


@pytest.fixture(scope="module", params=[[], ["--takeover"]],
                ids=["beside", "takeover"])
def boot(request, arch, open_lab):
    with open_lab(arch) as lab:
        guest = lab.run_to_end(
            f"--run={','.join(FAILING)},unwind.chain,mm.pages", *request.param)
        yield SimpleNamespace(lab=lab, guest=guest, report=guest.report)


def notes_of(boot, name):
    return "\n".join(boot.report.result(name).notes)


def test_each_fails_alone_and_the_rest_still_run(boot):
    assert boot.report.verdict is Verdict.FAILED
    assert boot.report.names(Outcome.FAIL) == FAILING
    assert "unwind.chain" in boot.report.names(Outcome.PASS)


def test_prove_rejects_the_log_for_those_tests(boot):
    result = prove(boot.guest.serial)
    assert result.returncode != 0
    assert re.search(r"Failed tests: +1-3\n", result.stdout)
    assert "Parse errors" not in result.stdout


def test_a_failed_check_gives_its_place_and_both_values(boot):
    assert re.search(
        r"FAIL tests/suites/selftest/selftest.c:\d+: 2 \+ 2: "
        r"expected 0x5 \(5\), actual 0x4 \(4\)",
        notes_of(boot, "selftest.fail"))


def test_a_fault_gives_its_cause_and_registers(boot):
    notes = notes_of(boot, "selftest.crash")
    assert re.search(r"FAIL CPU 0: .*write at 0x0, not mapped", notes)
    registers = dict(re.findall(r"(\w+)=(\w{16})\b", notes))
    assert len(registers) >= 16
    base = int(re.search(r"base=(\w+)", boot.guest.text)[1], 16)
    assert (int(registers.get("pc") or registers["rip"], 16) - base
            == backtrace(notes.splitlines())[0].address)


def test_an_overflow_is_called_one(boot):
    assert "stack overflow" in notes_of(boot, "selftest.overflow")
    assert "stack overflow" not in notes_of(boot, "selftest.crash")


@pytest.mark.parametrize("name, innermost, faulted", [
    ("selftest.crash", ["crash_leaf", "crash_middle"], True),
    ("selftest.overflow", ["overflow_stack"] * 3, True),
    ("unwind.chain", ["chain_inner", "chain_middle", "chain_outer"], False),
], ids=["crash", "overflow", "chain"])
def test_addr2line_agrees_with_the_backtrace(boot, name, innermost, faulted):
    frames = backtrace(boot.report.result(name).notes)
    functions = [each.function for each in frames]
    assert functions[:len(innermost)] == innermost

    # A return address follows its call, and may lie in the next function.
    answers = addr2line(boot.lab, (
        each.address - (0 if faulted and not depth else 1)
        for depth, each in enumerate(frames)))
    assert [function for function, _ in answers] == functions
    starts = {(each.name.split(".")[0], each.address)
              for each in Elf(boot.lab.elf).symbols()}
    assert {(each.function, each.address - each.offset)
            for each in frames} <= starts


def test_a_frame_leads_to_the_line_of_its_call(boot, root):
    caller = backtrace(boot.report.result("selftest.crash").notes)[1]
    (_, place), = addr2line(boot.lab, [caller.address - 1])
    file, line = place.split(":")
    source = (root / file).read_text().splitlines()
    assert source[int(line) - 1].strip() == "crash_leaf();"
