"""The log parser, and above all that a damaged log is never a pass."""

import pytest

from plumblib.log.ktap import (Metric, Outcome, Report, Verdict, parse,
                               parse_runs)

PASSING = b"""\
KTAP version 1
1..3
# METRIC id=bench.lookup.4k value=21.375 unit=ns
ok 1 bench.lookup.4k
# first
#   second
ok 2 mm.walk
ok 3 nvme.cmb-queue # SKIP no NVMe controller was named
# PLUMB END verdict=pass pass=2 fail=0 skip=1
"""
FAILING = PASSING.replace(b"ok 2", b"not ok 2").replace(
    b"verdict=pass pass=2 fail=0", b"verdict=fail pass=1 fail=1")
USAGE = b"""\
plumb: unknown option --bra
# PLUMB END verdict=usage pass=0 fail=0 skip=0
"""


def test_results_carry_their_outcome_reason_and_notes():
    report = parse(PASSING)
    assert report.verdict is Verdict.PASSED
    assert [(each.name, each.outcome) for each in report.results] == [
        ("bench.lookup.4k", Outcome.PASS), ("mm.walk", Outcome.PASS),
        ("nvme.cmb-queue", Outcome.SKIP)]
    assert report.result("mm.walk").notes == ("first", "  second")
    assert report.results[2].reason == "no NVMe controller was named"
    assert report.metrics == [Metric("bench.lookup.4k", 21.375, "ns")]


@pytest.mark.parametrize("directive", [b"", b" # TIMEOUT 5 s", b" # SKIP no"])
def test_not_ok_fails_whatever_its_directive(directive):
    report = parse(FAILING.replace(b"mm.walk", b"mm.walk" + directive))
    assert report.verdict is Verdict.FAILED
    assert report.names(Outcome.FAIL) == ["mm.walk"]


def test_a_usage_error_needs_no_header():
    report = parse(USAGE)
    assert report.verdict is Verdict.USAGE
    assert report.usage_errors == ["unknown option --bra"]


def test_console_noise_changes_nothing():
    noisy = (b"\xff\xfe\x00UEFI firmware\r\nok 9 not.ours\r\n\x1b[2J\x1b[=3h"
             + PASSING.replace(b"\n", b"\x1b[0m\r\n") + b"Shell> later\n")
    assert parse(noisy) == parse(PASSING)


@pytest.mark.parametrize("log", [PASSING, FAILING, USAGE])
def test_a_log_cut_at_any_byte_is_incomplete(log):
    for length in range(len(log.rstrip())):
        assert parse(log[:length]).verdict is Verdict.INCOMPLETE, log[:length]


@pytest.mark.parametrize("old, new, defect", [
    (b"KTAP version 1\n", b"", "no KTAP header"),
    (b"1..3\n", b"", "plans no tests"),
    (b"1..3", b"1..4", "3 of 4 results"),
    (b"1..3", b"1..2", "3 of 2 results"),
    (b"ok 2", b"ok 1", "result 2 is numbered 1"),
    (b"ok 2", b"not ok 2", "the results say verdict=fail"),
    (b"# SKIP", b"# XFAIL", "say verdict=pass pass=2 fail=0 skip=0 known=1"),
    (b"skip=1", b"skip=1 known=1", "says verdict=pass pass=2 fail=0 skip=1 k"),
    (b"verdict=pass", b"verdict=usage", "says verdict=usage"),
    (b"pass=2", b"pass=3", "says verdict=pass pass=3"),
])
def test_a_log_at_odds_with_itself_is_incomplete(old, new, defect):
    report = parse(PASSING.replace(old, new))
    assert report.verdict is Verdict.INCOMPLETE
    assert defect in report.defect


def test_a_run_of_nothing_is_not_a_pass():
    report = parse(b"KTAP version 1\n1..0\n"
                   b"# PLUMB END verdict=pass pass=0 fail=0 skip=0\n")
    assert report.verdict is Verdict.INCOMPLETE


def test_runs_in_one_log_are_judged_apart():
    interrupted = PASSING[:PASSING.index(b"ok 2")]
    runs = parse_runs(PASSING + USAGE + interrupted + FAILING + b"Shell>\n")
    assert [run.verdict for run in runs] == [
        Verdict.PASSED, Verdict.USAGE, Verdict.INCOMPLETE, Verdict.FAILED]


@pytest.mark.parametrize("log", [
    PASSING + b"Shell>\n# x\nnot ok 4 later\n", PASSING + b"not ok\n",
    PASSING.replace(b"# first", b"not ok - stray")])
def test_a_failure_outside_the_plan_is_no_pass(log):
    run, = parse_runs(log)
    assert run.verdict is Verdict.INCOMPLETE
    assert "a failure is no part of the plan (not ok" in run.describe()


@pytest.mark.parametrize("line", [b"Bail out! ", b"# FAIL "])
def test_a_failure_after_the_end_line_fails_its_own_run(line):
    first, second = parse_runs(PASSING + line + b"it leaks\n" + PASSING)
    assert (first.verdict, second.verdict) == (Verdict.FAILED, Verdict.PASSED)
    assert first.describe() == "pass=2 fail=0 skip=1; it leaks"


def test_a_run_of_130000_results_is_judged():
    report = Report()
    for line in "KTAP version 1", "1..130000":
        report.feed(line)
    for number in range(1, 130001):
        report.feed(f"# RUN pci.config.round{number}")
        report.feed(f"ok {number} pci.config.round{number}")
    report.feed("# PLUMB END verdict=pass pass=130000 fail=0 skip=0")
    assert report.verdict is Verdict.PASSED
