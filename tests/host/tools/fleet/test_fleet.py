"""plumb fleet marks the odd machines, and no other."""

import csv
import io
import json
import random
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from plumblib.fleet import spread
from plumblib.fleet.machine import Figure, Machine
from plumblib.log.ktap import Verdict
from tests.host.tools.fleet.fleet_support import (
    GOOD, edit, failing, machine, made_up_fleet, real_fleet, slowed,
    with_five_faults)
from tests.host.tools.plumblib.log_support import PASSING, USAGE

OTHER_MODEL = "Standard PC", "Other PC", "CPUs: 2", "CPUs: 8"


@pytest.fixture
def fleet(command):
    def run(logs, *more):
        status, out, _ = command("fleet", *more, "--format=json", **logs)
        return status, json.loads(out)
    return run


def marked(result):
    return {each["log"]: [(one["kind"], one["name"])
                          for one in each["departures"]]
            for each in result["machines"] if each["departures"]}


def alike(count):
    return {f"n{number}": machine(number) for number in range(count)}


@pytest.mark.parametrize("logs", [real_fleet(), made_up_fleet(40)],
                         ids=["real", "made-up"])
def test_of_forty_the_five_odd_ones_are_marked_and_come_first(fleet, logs):
    status, result = fleet(with_five_faults(logs))
    found = marked(result)
    slow = found.pop("node31.log")
    assert ("metrics", "wc.throughput") in slow and len(slow) <= 5
    assert found == {
        "node07.log": [("inventory", "RAM")],
        "node12.log": [("firmware", "firmware")],
        "node23.log": [("inventory", "0000:00:02.0 (1b36:000c) link width")],
        "node38.log": [("verdict", "verdict"), ("results", "wc.blocks")]}
    assert all(each["departures"] for each in result["machines"][:5])
    assert result["machines"][0]["failures"] == [
        {"test": "wc.blocks",
         "cause": "8 words differ; the first is at offset 0x40"}]
    assert status == 1 and result["no_majority"] == []


def test_a_slow_rack_does_not_hide_itself(fleet):
    logs = real_fleet()
    rack = list(logs)[:8]
    logs.update({name: slowed(logs[name], 0.5) for name in rack})
    status, result = fleet(logs)
    assert status == 0 and sorted(marked(result)) == rack


def test_in_a_quiet_fleet_one_figure_is_enough(fleet):
    logs = made_up_fleet(40)
    name = "wc.matrix.socket0.combining.write"
    logs["node02.log"] = slowed(logs["node02.log"], 0.5, name)
    assert marked(fleet(logs)[1]) == {"node02.log": [("metrics", name)]}


def test_noise_in_a_thousand_machines_hides_no_slow_one_and_marks_no_other():
    generator = random.Random(1)
    figures = [Figure(f"t.{index % 5}.{index % 10}.{index % 40}", "MB/s",
                      f"t.{index % 5}", index) for index in range(200)]
    machines = [Machine(str(number), Verdict.PASSED, [], figures={
        each: generator.lognormvariate(7, 0.08)
        * (0.3 if generator.random() < 0.01 else 1)
        * (0.6 if (number, each.test) == (500, "t.3") else 1)
        for each in figures}) for number in range(1000)]
    spread.mark(machines)
    assert [(each.log, one.name) for each in machines
            for one in each.departures] == [("500", "t.3")]


@pytest.mark.parametrize("reason, departures", [
    ("too few rounds: 2 CPUs rarely ran at once", {}),
    ("this shape needs 2 CPUs", {"n0": [("skips", "order.sb.fence")]})])
def test_a_skip_departs_unless_a_busy_host_explains_it(
        fleet, reason, departures):
    logs = alike(3)
    logs["n0"] = edit(
        logs["n0"], "13 order.sb.fence", f"13 order.sb.fence # SKIP {reason}",
        "pass=12 fail=0 skip=1", "pass=11 fail=0 skip=2")
    assert marked(fleet(logs)[1]) == departures


def test_a_missing_device_departs_once(fleet):
    logs = alike(3)
    logs["n1"] = re.sub(r"# PCI +0000:00:01.0.*\n", "", logs["n1"])
    assert marked(fleet(logs)[1]) == {"n1": [("inventory", "0000:00:01.0")]}


def test_two_logs_have_no_majority(fleet):
    _, result = fleet({"a": GOOD, "b": edit(GOOD, "RAM: 511", "RAM: 255")})
    assert not marked(result) and result["no_majority"] == [
        {"name": "RAM", "counts": {"511 MiB": 1, "255 MiB": 1}}]


@pytest.mark.parametrize("others, expected", [
    (4, {"n0": [("inventory", "RAM")]}),
    (3, {"n0": [("machine", "machine"), ("inventory", "RAM")],
         "n1": [("machine", "machine")], "n2": [("machine", "machine")]})])
def test_each_model_is_compared_with_its_own(fleet, others, expected):
    logs = alike(8)
    for name in list(logs)[:others]:
        logs[name] = edit(logs[name], *OTHER_MODEL)
    logs["n0"] = edit(logs["n0"], "RAM: 511", "RAM: 255")
    assert marked(fleet(logs)[1]) == expected


def test_a_bad_log_gets_a_row_that_says_so(fleet):
    status, result = fleet(
        {**alike(7), "empty": "", "noise": bytes(range(256)), "usage": USAGE,
         "cut": GOOD[:GOOD.index("ok 6")]}, "absent", ".")
    assert status == 3
    assert {each["log"]: each["failures"][0]["cause"]
            for each in result["machines"][:6]} == {
        **dict.fromkeys(("empty", "noise"),
                        "the log is empty, or has nothing from Plumb"),
        "usage": "no --x", "cut": "never ended",
        "absent": "the log cannot be read: No such file or directory",
        ".": "the log cannot be read: Is a directory"}
    assert list(marked(result).values()) == [[("verdict", "verdict")]] * 6


def test_in_one_log_each_machines_last_run_counts(fleet):
    _, result = fleet(
        {"all": failing(machine(1)) + machine(2) + USAGE + machine(1)})
    assert [(each["serial"], each["run"], each["verdict"])
            for each in result["machines"]] == [
        ("0041701", 4, "passed"), ("0041702", 2, "passed")]
    assert marked(result) == {"all": [("results", "earlier runs in this log")]}


@pytest.mark.parametrize("serial, cell", [
    *((each, f"'{each}") for each in (
        "007", "12E34", "=1+1", "+A1", "-2", "@SUM(A1)", "MAR-12", "TRUE")),
    ('A,"B', 'A,"B'), ("MAX12", "MAX12")])
def test_csv_keeps_text_as_text(command, serial, cell):
    _, out, _ = command("fleet", "--format=csv",
                        log=edit(GOOD, "0041701", serial))
    row, = csv.DictReader(io.StringIO(out))
    assert (row["serial"], row["cpus"]) == (cell, "2")


def test_text_gives_the_cause_and_the_departure(command):
    logs = {**alike(3), "bad": failing(edit(GOOD, "CPUs: 2", "CPUs: 1"))}
    assert command("fleet", **logs)[1].splitlines()[1:3] == [
        "    wc.blocks: 8 words differ; the first is at offset 0x40",
        "    CPUs: 1 (ACPI) (most: 2 (ACPI))"]


def test_each_of_many_logs_links_to_its_own_report(command):
    """They are enough for several processes, and their names clash."""
    logs = {f"{number}/a #?.log": PASSING for number in range(100)}
    for name in logs:
        Path(name).parent.mkdir()
    assert command("fleet", "-o", "my fleet.html", **logs)[0] == 0
    links = re.findall(r'<a href="(.*?)">(.*?)<',
                       Path("my fleet.html").read_text())
    assert [name for _, name in links] == list(logs)
    for link, name in links:
        assert f"<h2>{name}, run 1" in Path(unquote(link)).read_text()


def test_no_log_is_overwritten(command):
    assert command("fleet", "-o", "a", a=GOOD)[0] == 2
    Path("f-reports").mkdir()
    Path("f-reports/1-a-run1.html").write_text(GOOD)
    status, _, error = command("fleet", "-o", "f.html", "a")
    assert status == 2 and "is a log" in error
    assert Path("f-reports/1-a-run1.html").read_text() == GOOD
    assert Path("a").read_text() == GOOD


def test_a_page_on_standard_output_has_no_dead_links(command):
    _, out, error = command("fleet", "--format=html", a=GOOD)
    assert "<a " not in out and "links to no reports" in error


@pytest.mark.parametrize("form", ["text", "html"])
def test_a_report_of_several_logs_points_here(command, form):
    assert "plumb fleet" in command(
        "report", f"--format={form}", a=GOOD, b=GOOD)[1]
    assert "plumb fleet" not in command("report", f"--format={form}", "a")[1]


def test_reports_have_durations_and_diff_ignores_the_identity(command):
    run, = json.loads(command("report", "--format=json", a=GOOD)[1])["runs"]
    assert run["results"][5]["seconds"] == 0.222
    assert run["inventory"]["serial"] == "0041701"
    junit = ElementTree.fromstring(command("report", "--format=junit", "a")[1])
    assert junit.find(".//*[@name='wc.throughput']").get("time") == "0.222"
    assert "time=" not in command("report", "--format=junit", old=PASSING)[1]
    older = re.sub(r"# (serial|UUID|TIME).*\n", "", GOOD)
    assert command("diff", "a", b=older)[0] == 0
