"""A --soak log, in which notes come long before their results."""

import json

import pytest

from plumblib.log import ktap

ROUNDS = """\
# Plumb 0.1.0 x86_64 build-id=12 base=0x1000
KTAP version 1
1..3
# machine: A board
# ROUND 1 seed=7
# RUN a
# METRIC id=a.time value=1.500 unit=ns
# RUN b
# RUN c
# ROUND 2 seed=8
# RUN a
# RUN b
# FAIL b.c:9: torn
# link: slow
# ROUND 3 seed=9
# RUN a
# WARN CPU 1 late: it woke late
"""
ENDING = """\
# RUN b
# SOAK a rounds=3 failures=0
ok 1 a
# SOAK b rounds=3 failures=1
# FAIL b.c:9: torn (round 2, --seed=8)
not ok 2 b
# SOAK c rounds=0 failures=0
ok 3 c # SKIP no card
# PLUMB END verdict=fail pass=1 fail=1 skip=1
"""
SOAK = ROUNDS + ENDING


def only_run(command, log):
    run, = json.loads(command("report", "--format=json", log=log)[1])["runs"]
    return run


def test_each_test_gets_its_own_notes_and_counts(command):
    run = only_run(command, SOAK)
    assert (run["verdict"], run["unfinished"], run["rounds"]) == (
        "failed", None, 3)
    assert [(each["rounds"], each["failures"], each["notes"])
            for each in run["results"]] == [
        (3, 0, ["METRIC id=a.time value=1.500 unit=ns", "ROUND 3 seed=9",
                "WARN CPU 1 late: it woke late"]),
        (3, 1, ["ROUND 2 seed=8", "FAIL b.c:9: torn", "link: slow",
                "FAIL b.c:9: torn (round 2, --seed=8)"]),
        (0, 0, [])]
    assert [each["test"] for each in run["metrics"]] == ["a"]
    assert [each["kind"] for each in run["warnings"]] == ["late"]
    assert run["inventory"] == {"machine": "A board"}


@pytest.mark.parametrize("form, text", [
    ("text", "Soak\n  a  rounds=3  failures=0\n  b  rounds=3  failures=1\n\n"),
    ("html", '>b</td><td class="number">3</td><td class="number">1<'),
    ("junit", 'name="b">\n      <failure message="b.c:9: torn"')])
def test_each_format_shows_it(command, form, text):
    assert text in command("report", f"--format={form}", log=SOAK)[1]


def test_a_soak_that_hangs_names_the_test_and_the_failures_so_far(command):
    status, out, _ = command("report", log=ROUNDS)
    assert status == 3 and "it stops in a)" in out
    assert "Failed: b\n  ROUND 2 seed=8\n  FAIL b.c:9: torn\n" in out
    assert "Never ended: a\n  METRIC" in out


def test_a_log_that_stops_among_the_results_blames_no_test(command):
    assert only_run(command, SOAK[:SOAK.index("ok 1")])["unfinished"] is None


def test_quiet_rounds_take_no_memory(monkeypatch):
    monkeypatch.setattr(ktap, "MAX_RUN_BYTES", 5000)
    quiet = "# ROUND 4 seed=10\n# RUN a\n# RUN b\n" * 500
    assert ktap.parse((ROUNDS + quiet + ENDING).encode()).defect is None
