"""Known failures, warnings and what was not checked, in every report."""

import json
import re
from xml.etree import ElementTree

import pytest
import yaml

from plumblib.log.archive import Log
from tests.host.tools.plumblib.log_support import KNOWN, PASSING


def test_json_counts_a_known_failure_apart(command):
    status, out, _ = command("report", "--format=json", log=KNOWN)
    run, = json.loads(out)["runs"]
    assert status == 0
    assert run["counts"] == {"pass": 3, "fail": 0, "skip": 1, "known": 1}
    assert run["end_fields"] == {"known": "1", "rounds": "7"}
    assert run["results"][2]["outcome"] == "known"
    assert run["warnings"][1] == {
        "subject": "CPU 2", "address": "", "kind": "offline",
        "text": "no PSCI"}
    assert run["not_checked"] == [
        {"what": "iommu.*", "why": "firmware describes no IOMMU"}]


@pytest.mark.parametrize("form", ["text", "junit", "html"])
def test_each_format_qualifies_the_pass(command, form):
    status, out, _ = command("report", f"--format={form}", log=KNOWN)
    assert status == 0
    for text in ("known", "wc.c:7: torn", "CPU 2 offline: ", "iommu.*: ",
                 "firmware describes no IOMMU"):
        assert text in out


BAR = "0000:00:01.0/2@0x0+0x1000"
ANSWERED = KNOWN.replace("# not checked", "".join(
    f"# BAR {BAR} {each}\n" for each in (
        "data-intact=yes: all of it", "type-in-effect=trapped: <slow>",
        "writes-whole=unknown: no counter")) + "# not checked")


def test_reports_lead_with_three_answers_for_each_bar(command):
    assert command("report", log=ANSWERED)[1].splitlines()[2:6] == [
        f"BAR {BAR}",
        "  data intact            yes      all of it",
        "  memory type in effect  trapped  <slow>",
        "  writes whole           unknown  no counter"]
    page = command("report", "--format=html", log=ANSWERED)[1]
    assert re.search("<h3>(.*?)</h3>", page)[1] == "Granted BARs"
    assert re.search('in effect.*?class="trapped".*?&lt;slow&gt;', page)
    run, = json.loads(
        command("report", "--format=json", log=ANSWERED)[1])["runs"]
    assert run["bars"][1] == {"bar": BAR, "question": "type-in-effect",
                              "answer": "trapped", "evidence": "<slow>"}


def test_diff_shows_a_changed_answer(command):
    log = ANSWERED + ANSWERED.replace("effect=trapped", "effect=yes")
    assert re.search(rf"{re.escape(BAR)}\.type-in-effect +trapped -> yes",
                     command("diff", log=log)[1])


def test_skips_are_grouped_where_the_image_gives_no_summary(command):
    names = "wc.a", "wc.b", "mm.a", "mm.b.round2", "nvme.a"
    log = "KTAP version 1\n1..6\n" + "".join(
        f"ok {number} {name} # SKIP no {'disk' if number == 5 else 'BAR'}\n"
        for number, name in enumerate(names, start=1)
    ) + "ok 6 mm.c\n# PLUMB END verdict=pass pass=1 fail=0 skip=5\n"
    assert ("\nNot checked\n  wc.*, mm.a, mm.b: no BAR\n  nvme.a: no disk\n"
            in command("report", log=log)[1])


def test_a_run_that_was_cut_short_fails_in_junit_too(command):
    status, out, _ = command("report", "--format=junit", log=PASSING.replace(
        "verdict=pass", "verdict=fail"))
    suite, = ElementTree.fromstring(out)
    assert (status, suite.get("failures")) == (1, "1")
    assert "cut short" in suite.find("*/failure").get("message")


def test_diff_shows_a_known_failure_and_a_new_warning(command):
    out = command("diff", "--format=json", old=PASSING, new=KNOWN)[1]
    assert [(each["name"], each["new"]) for each in json.loads(out)["changes"]
            ] == [("wc.throughput", "known"),
                  ("warning.CPU 2.offline", "warned")]


def test_the_collector_knows_an_end_line_with_more_fields(tmp_path):
    log = Log(tmp_path / "run")
    log.merge(0, KNOWN.encode())
    log.close()
    assert log.path.name == "run.log"


def test_lava_does_not_record_a_known_failure_as_a_pass(root):
    job = yaml.safe_load((root / "tools/samples/lava-job.yaml").read_text())
    monitor = job["actions"][-1]["test"]["monitors"][0]
    cases = dict(re.findall(monitor["pattern"], KNOWN))
    assert monitor["fixupdict"][cases["wc.throughput"]] == "skip"
    assert cases["END"] == "pass"
