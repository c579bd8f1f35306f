"""plumb report, in each of its formats."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from plumblib.log import pci
from plumblib.report import as_html
from tests.host.tools.plumblib.log_support import FAILING, HUNG, PASSING, USAGE

FORMATS = "text", "json", "junit", "html"
MARKUP = "</pre><script>\"'&amp;]]><!--"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for each, attributes in self.tags if each == name]


@pytest.fixture
def report(command):
    return lambda form, log, *more: command(
        "report", f"--format={form}", *more, log=log)[1]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("log, status, word", [
    (PASSING, 0, "pass"), (FAILING, 1, "fail"), (USAGE, 2, "usage"),
    (HUNG, 3, "incomplete"), ("", 3, "incomplete"),
    (HUNG + PASSING, 3, "incomplete"), (FAILING + PASSING, 1, "fail"),
], ids=["pass", "fail", "usage", "hung", "empty", "hung-first", "fail-first"])
def test_the_status_is_that_of_the_worst_run(command, form, log, status, word):
    actual, out, err = command("report", f"--format={form}", log=log)
    assert (actual, err) == (status, "")
    word = "pci.inventory" if (form, status) == ("junit", 0) else word
    assert word in out.lower()


def test_json_holds_what_the_log_says(report):
    document = json.loads(report("json", PASSING))
    run, = document.pop("runs")
    assert document == {
        "format": "plumb-report", "version": 1, "verdict": "passed"}
    assert run["inventory"] == {
        "options": "--profile --device=15b3:1017", "firmware": "EDK II 2.70",
        "machine": "QEMU Virtual Machine", "CPU": "MIDR 0x000f0510, at EL1",
        "clock": "as the CPU states", "run": "beside firmware, paging=4k"}
    assert (run["seed"], run["image"]["arch"]) == ("1368229883", "aarch64")
    assert run["counts"] == {"pass": 4, "fail": 0, "skip": 1}
    card = run["pci"][1]["records"]
    assert card["capabilities"] == {"0x40": "msi-x", "0x80": "express"}
    assert card["bar0"]["size"] == "2M"
    assert [each["kind"] for each in run["warnings"]] == ["link-width"]
    assert run["curves"][2] == {
        "test": "mm.reach.4k", "id": "mm.reach.4k.2MiB", "x": "pages",
        "unit": "ns", "points": [[4, 14], [8, 17.1], [16, 71.8]]}
    assert run["rates"] == [{
        "test": "mlx5.combining", "sequence": "st1", "pace": "burst",
        "hits": 846, "attempts": 1016, "percent": 83.268, "low": 80.848,
        "high": 85.436}]
    assert run["profiles"][2] == {
        "test": "mm.reach.4k", "kind": "faults", "stacks": {"main;probe": 3}}


def test_recovered_lines_are_no_part_of_the_run(report):
    run, = json.loads(report("json", PASSING))["runs"]
    assert len(run.pop("recovered")) == 7
    assert not re.search(r"\bold\b", json.dumps(run))


def test_the_manual_has_every_key_of_a_run(report, root):
    run, = json.loads(report("json", PASSING))["runs"]
    manual = (root / "docs/reports.md").read_text()
    assert [key for key in run if f"`{key}`" not in manual] == []


def test_text_shows_the_tree_and_ends_with_the_failure(report, monkeypatch):
    monkeypatch.setattr(pci, "known_names", lambda: {"C 02:00": "Ethernet"})
    text = report("text", FAILING)
    assert re.search(
        r"\n  0000:00:01.0 +1b36:000c +class 060400\n    0000:01:00.0 +"
        r"15b3:1017 +Ethernet +8 GT/s x8 \(of 8 GT/s x16\)\n", text)
    assert "st1  burst   83.3%  846 of 1016" in text
    assert "mlx5.st1" not in text
    assert text.endswith("  FAIL wc.c:7: torn\n\n"
                         "FAILED (pass=3 fail=1 skip=1: wc.throughput)\n")


def test_junit_makes_a_hang_an_error_of_its_test(report):
    failed, hung = ElementTree.fromstring(report("junit", FAILING + HUNG))
    for suite, counts in (failed, "5 1 0 1"), (hung, "3 0 1 0"):
        assert [suite.get(key) for key in (
            "tests", "failures", "errors", "skipped")] == counts.split()
        assert [str(len(list(suite.iter(name)))) for name in (
            "testcase", "failure", "error", "skipped")] == counts.split()
    assert failed.find("*/failure").get("message") == "wc.c:7: torn"
    assert hung.find("testcase[error]").attrib == {
        "classname": "plumb.aarch64.wc", "name": "wc.throughput"}


def test_html_has_every_part_and_needs_nothing_else(report):
    source = report("html", FAILING)
    page = Page(source)
    assert re.findall("<h3>(.*?)</h3>", source) == [
        heading for heading, _ in as_html.SECTIONS
        if heading not in ("Granted BARs", "Soak", "Nodes and BARs")]
    for text in "└─ 0000:01:00.0", "846 of 1016", "burst: 30 samples, 75.0%":
        assert text in page.text
    assert not page.all("script")
    assert not re.search(r"\b(src|href)=|url\(|@import", source)


def test_points_and_bars_are_drawn_to_scale(report):
    page = Page(report("html", PASSING))
    (x0, y0), (x1, y1), (x2, y2) = (
        map(float, point.split(","))
        for point in page.all("polyline")[0]["points"].split())
    # 64, 256 and 4096 bytes at 1000, 2000 and 4000 MB/s.
    assert x2 - x1 == pytest.approx(2 * (x1 - x0), abs=0.3) and x1 > x0
    assert y1 - y2 == pytest.approx(2 * (y0 - y1), abs=0.3) and y0 > y1
    whole, bar = (float(each["width"]) for each in page.all("rect")[:2])
    assert bar / whole == pytest.approx(0.83268, abs=0.001)


def test_a_sequence_keeps_its_colour_from_chart_to_chart(report):
    log = PASSING.replace("ok 3", (
        "# CURVE id=wc.throughput.uncached.st1 x=bytes unit=MB/s 64=1\nok 3"))
    plain, wide, wide_again, _ = (
        each["stroke"] for each in Page(report("html", log)).all("polyline"))
    assert plain != wide == wide_again


def test_a_curve_of_one_point_at_zero_can_be_drawn(report):
    log = PASSING.replace("4:14.0 8:17.1 16:71.8", "4:0.0")
    assert "2MiB, 4 pages: 0 ns" in Page(report("html", log)).text


def test_a_logs_text_stays_text(report):
    log = FAILING
    for word in ("torn", "QEMU", "nothing", "chase", "combining.st1", "ratio",
                 "though", "best", "old.test", "RUN wc.throughput"):
        log = log.replace(word, f"{word}{MARKUP.replace(';', '')}\x01\x7f")
    log = log.replace("torn", f"torn{MARKUP}")
    page, plain = Page(report("html", log)), Page(report("html", FAILING))
    assert f"torn{MARKUP}" in page.text
    assert {name for name, _ in page.tags} == {name for name, _ in plain.tags}
    suite, = ElementTree.fromstring(report("junit", log))
    assert f"torn{MARKUP}" in suite.find("*/failure").get("message")


def test_a_files_name_cannot_break_xml(command):
    out = command("report", "--format=junit", **{"a\x01\udcff<": PASSING})[1]
    assert ElementTree.fromstring(out)[0].get("name").startswith("a??<,")


def test_a_long_page_still_lists_an_early_failure(report):
    page = Page(report("html", FAILING + PASSING * 20))
    assert len(page.all("section")) == as_html.MOST_RUNS_IN_FULL
    assert "21 runs: 20 passed, 1 failed" in page.text
    assert "FAILEDlog, run 1 " in page.text


@pytest.mark.parametrize("choice, status, numbers", [
    ("1", 3, [1, 1]), ("2", 1, [2, 2]), ("last", 1, [3, 2])])
def test_a_run_of_each_log_can_be_chosen(command, choice, status, numbers):
    actual, out, _ = command("report", "--format=json", f"--run={choice}",
                             a=HUNG + FAILING + PASSING, b=PASSING + FAILING)
    assert actual == status
    assert [run["number"] for run in json.loads(out)["runs"]] == numbers


@pytest.mark.parametrize("name, start", [
    ("r.HTML", "<!DOCTYPE"), ("r.xml", "<?xml"), ("r.json", "{"), ("r", "==")])
def test_the_outputs_name_chooses_the_format(command, name, start):
    assert command("report", "-o", name, log=PASSING) == (0, "", "")
    assert Path(name).read_text().startswith(start)


@pytest.mark.parametrize("arguments, message", [
    (["absent"], "absent: No such file"), (["--run=0"], "from 1 up"),
    (["--run=2"], "log has no run 2: its last is 1"),
    (["-o", "./log"], "would erase"), (["-o", "a/b"], "a/b: No such file")])
def test_a_mistake_is_named_before_any_output(command, arguments, message):
    status, out, err = command("report", *arguments, log=PASSING)
    assert (status, out) == (2, "")
    assert message in err
    assert Path("log").read_text() == PASSING


@pytest.mark.parametrize("name, log", [
    ("keep1.log", PASSING), ("keep1.txt", HUNG.encode("utf-16")),
    ("keep1.log", "BdsDxe: no bootable device\n")], ids=["a", "b", "c"])
def test_a_log_that_a_glob_made_the_output_is_kept(command, name, log):
    data = log if isinstance(log, bytes) else log.encode()
    Path(name).write_bytes(data)
    status, _, err = command("report", "-o", name, log=PASSING)
    assert status == 2 and "would erase" in err
    assert Path(name).read_bytes() == data


@pytest.mark.parametrize("form", FORMATS)
def test_a_report_is_replaced_whole_or_not_at_all(command, form):
    arguments = "report", f"--format={form}", "-o", "out"
    assert command(*arguments, a=PASSING)[0] == 0
    before = Path("out").read_text()
    assert command(*arguments, "--run=2", a=FAILING * 2, b=PASSING)[0] == 2
    assert Path("out").read_text() == before
    assert command(*arguments, a=FAILING)[0] == 1
    assert Path("out").read_text() != before
    assert {each.name for each in Path().iterdir()} == {"a", "b", "out"}


def test_a_log_that_was_not_delivered_shows(report):
    log = PASSING + "# report: http://a:80/b: not delivered: HTTP/1.1 404\n"
    assert report("text", log).endswith(
        "skip=1; not delivered to http://a:80/b: HTTP/1.1 404)\n")
    assert json.loads(report("json", log))["runs"][0]["undelivered"] == [
        {"url": "http://a:80/b", "why": "HTTP/1.1 404"}]


@pytest.mark.parametrize("error", [MemoryError, RecursionError])
@pytest.mark.parametrize("verb", ["report", "diff"])
def test_trouble_on_the_host_is_no_failure_and_no_change(
        command, monkeypatch, verb, error):
    def give_out(notes):
        raise error
    monkeypatch.setattr(pci, "read_functions", give_out)
    status, _, err = command(verb, a=PASSING, b=PASSING)
    assert status == 3 and "plumb: this " in err
