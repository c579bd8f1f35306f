"""The heat map of wc.matrix in the HTML report."""

import re
from xml.etree import ElementTree

from tests.host.tools.plumblib.log_support import PASSING


def matrix(test, bar, *metrics):
    return "".join((
        f"# RUN {test}\n# writing {bar}, 0x0+0x4000, key=0x1\n",
        "# CPUs are grouped by node, from the SRAT\n",
        *(f"# METRIC id=wc.matrix.{name} value={value:.3f} unit="
          f"{'MB/s' if name.endswith('write') else 'ns'}\n"
          for name, value in metrics)))


def heat_map(command, *tests):
    log = PASSING.replace("ok 3", "".join(tests) + "ok 3")
    page = command("report", "--format=html", log=log)[1]
    return ElementTree.fromstring(re.search(
        r'<div class="locality">.*?</p></div>', page)[0])


def cells(section):
    return [[" ".join([*cell.itertext(), cell.get("class", "")]).strip()
             for cell in row] for row in section.iter("tr")]


def test_each_cell_says_in_words_how_far_it_is_from_the_best(command):
    section = heat_map(
        command,
        matrix("wc.matrix", "0000:03:00.0 BAR 2",
               ("node1.combining.write", 9800),
               ("node1.combining.latency", 900),
               ("node2.combining.write", 6800),
               ("node2.combining.latency", 909)),
        matrix("wc.matrix.grant2", "0000:83:00.0 BAR 0",
               ("node2.uncached.write", 7.25)))
    assert cells(section) == [
        ["", "0000:03:00.0 BAR 2 at 0x0 bar", "0000:83:00.0 BAR 0 at 0x0 bar"],
        ["", "combining write MB/s", "combining latency ns",
         "uncached write MB/s"],
        ["node1", "9,800 best heat0", "900 best heat0", "not measured note"],
        ["node2", "6,800 31% less heat3", "909 1% longer heat0",
         "7.25 heat0"]]
    assert [each.get("colspan") for each in section.find(".//tr")] == [
        None, "2", "1"]
    assert section.find("p").text.count("by node, from the SRAT") == 1


def test_the_last_round_counts_and_a_zero_divides_nothing(command):
    section = heat_map(command, *(
        matrix(test, "0000:03:00.0 BAR 2", ("socket0.uncached.latency", 0),
               ("socket1.uncached.latency", value))
        for test, value in (("wc.matrix", 30), ("wc.matrix.round2", 40))))
    assert cells(section)[2:] == [
        ["socket0", "0 best heat0"], ["socket1", "40 heat0"]]


def test_a_run_without_the_test_has_no_heat_map(command):
    assert 'class="locality"' not in command(
        "report", "--format=html", log=PASSING)[1]
