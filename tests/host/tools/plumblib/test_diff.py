"""plumb diff."""

import json

import pytest

from tests.host.tools.plumblib.log_support import FAILING, HUNG, PASSING

CARD = "pci.0000:01:00.0"


@pytest.fixture
def changes(command):
    def run(before, after, *arguments):
        assert before in PASSING
        status, out, _ = command(
            "diff", "--format=json", *arguments, old=PASSING,
            new=PASSING.replace(before, after))
        found = [(each["name"], each["old"], each["new"])
                 for each in json.loads(out)["changes"]]
        assert status == int(bool(found))
        return found
    return run


@pytest.mark.parametrize("before, after", [
    ("seed=1368229883", "seed=1"), ("62500 kHz", "62499 kHz"),
    ("62517 kHz", "62403 kHz"),
    ("66594d9e", "00000000"), ("0x13c340000", "0x1000"),
    ("burst 30", "burst 3"), ("id=old value=1", "id=old value=9"),
    ("value=2.000", "value=2.200"), ("value=2.000", "value=1.800")])
def test_what_differs_between_any_two_boots_is_no_change(
        changes, before, after):
    assert changes(before, after) == []


@pytest.mark.parametrize("before, after, expected", [
    (PASSING, FAILING, [("wc.throughput", "pass", "fail")]),
    ("5 pci.expect", "5 b",
     [("pci.expect", "skip", None), ("b", None, "skip")]),
    ("=yes:", "=no:", [("mlx5.combining.combining", "yes", "no")]),
    ("II 2.70", "II 2.80", [("firmware", "EDK II 2.70", "EDK II 2.80")]),
    (" width=8", " width=4", [(f"{CARD}.link.width", "8", "4")]),
    ("id=15b3:1017 class=02", "id=8086:0001 class=01",
     [(CARD, "15b3:1017", "8086:0001")]),
    ("# PCI     ", "# ", [(CARD, "15b3:1017", None)]),
    ("# PCI ", "# ", [("pci", "listed", None)]),
    ("# WARN", "#", [(f"{CARD}.warning.link-width", "warned", None)]),
    ("value=2.000", "value=2.201",
     [("wc.throughput.ratio", "2 x", "2.201 x")]),
    ("value=2.000", "value=1.799",
     [("wc.throughput.ratio", "2 x", "1.799 x")]),
    ("unit=x", "unit=y", [("wc.throughput.ratio", "2 x", "2 y")]),
    ("4:14.0 8:17.1", "4:20.0 8:1.0",
     [("mm.reach.4k.2MiB@8", "17.1 ns", "1 ns")]),
    ("pages:ns", "", [("mm.reach.4k.2MiB", "a curve", None)]),
], ids=lambda each: each[:12] if isinstance(each, str) else "")
def test_a_change_is_reported_once(changes, before, after, expected):
    assert changes(before, after) == expected


@pytest.mark.parametrize("option, count", [
    ("--threshold=49%", 1), ("--threshold=50", 0), ("--only=metrics", 1),
    ("--only=results", 0), ("--ignore=wc.*.str", 0), ("--ignore=mm.*", 1)])
def test_what_counts_can_be_narrowed(changes, option, count):
    assert len(changes("64=1000", "64=1500", option)) == count


def test_any_rise_from_zero_is_a_change(command):
    zero = PASSING.replace("value=2.000", "value=0.000")
    assert command("diff", old=zero, new=zero)[0] == 0
    assert "0 x -> 2 x\n" in command("diff", old=zero, new=PASSING)[1]


def test_each_grant_has_its_own_metrics(command):
    log = PASSING.replace("mm.reach.4k\n", "wc.throughput.grant2\n").replace(
        "mm.reach.4k.2048k", "wc.throughput.ratio")
    out = command("diff", old=log, new=log.replace("=2.000", "=3.000"))[1]
    assert "  wc.throughput.ratio  2 x -> 3 x (+50.0%)\n\n1 change," in out


@pytest.mark.parametrize("old, new", [(HUNG, HUNG), (PASSING, HUNG), ("", "")],
                         ids=["both", "one", "empty"])
def test_a_run_without_a_verdict_never_matches(command, old, new):
    status, out, _ = command("diff", "--only=inventory", old=old, new=new)
    assert status == 3 and "more may differ" in out


@pytest.mark.parametrize("arguments, line", [
    ([], "pass -> fail"), (["--old-run=1"], "never ended -> fail"),
    (["--old-run=3", "--new-run=2"], "fail -> pass")])
def test_runs_of_one_log_can_be_compared(command, arguments, line):
    assert line in command("diff", *arguments, log=HUNG + PASSING + FAILING)[1]


@pytest.mark.parametrize("arguments, message", [
    ([], "no second run"), (["log", "--new-run=2"], "no run 2"),
    (["absent"], "absent: No such"), (["--threshold=nan"], "percentage"),
    (["--threshold=-1"], "percentage")])
def test_a_mistake_is_a_usage_error(command, arguments, message):
    status, out, err = command("diff", *arguments, log=PASSING)
    assert (status, out) == (2, "") and message in err


def test_identical_machines_do_not_differ_by_their_names(command):
    def log(number, driver="snp"):
        return PASSING.replace("# RUN mlx5", (
            f"# net: driver {driver}, MAC 52:54:00:12:34:5{number}, run "
            f"9f3c1e0a5b7d2c4{number}\n# net: up: address 10.0.0.{number}/24 "
            "by DHCP, gateway none\n# RUN mlx5"))
    assert command("diff", old=log(1), new=log(2))[0] == 0
    assert command("diff", old=log(1), new=log(2, "e1000e"))[0] == 1


def test_a_slow_curve_keeps_its_digits(command):
    old, new = (PASSING.replace("64=1000.00", f"64=0.000{each}")
                for each in (412, 206))
    assert "0.000412 MB/s -> 0.000206" in command("diff", old=old, new=new)[1]
