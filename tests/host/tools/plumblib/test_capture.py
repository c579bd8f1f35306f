"""Logs as labs capture them: wrapped, prefixed, mixed, in LAVA or syslog."""

import itertools
import json
import re
import sys

import pytest
import yaml

from tests.host.tools.plumblib.log_support import FAILING, KNOWN, PASSING

MAC = "52-54-00-12-34-56"
# No six digits follow one another in it.
RUN = "9f3c1e0a5b7d2c4e"
LOG = KNOWN.replace("# FOLDED main;burst", "# FOLDED " + "main;" * 50 + "f")


def wrapped(log, width, ending="\r\n"):
    """Like edk2's TtyTerm, which ends a row as soon as it is full."""
    return "".join(
        line[start:start + width] + ending for line in log.splitlines()
        for start in range(0, len(line) + 1, width))


def prefixed(log, prefix):
    """The prefix may use the line's number."""
    return "".join(prefix.format(number) + line for number, line in enumerate(
        log.splitlines(keepends=True), start=1))


def syslog(log, machine=MAC):
    return prefixed(
        log, f'<14>1 - {machine} plumb {RUN} - [meta sequenceId="{{}}"] ')


def lava(log):
    entries = [{"dt": "2026-03-04T10:15:03", "lvl": level, "msg": message}
               for line in log.splitlines() for level, message in (
                   ("target", f"\x1b[0m\0{line}"), ("debug", "not ok 1 a"),
                   ("results", {"case": "a", "result": "fail"}))]
    return "".join("- " + yaml.dump(
        each, default_flow_style=True, default_style='"', width=10 ** 6)
        for each in entries)


def interleaved(*logs):
    return "".join(itertools.chain.from_iterable(itertools.zip_longest(
        *(each.splitlines(keepends=True) for each in logs), fillvalue="")))


CAPTURES = {
    **{f"wrapped-{width}": wrapped(LOG, width)
       for width in (64, 72, 79, 80, 100, 132)},
    "wrapped-lfcr": wrapped(LOG, 80, "\n\r"),
    "folded": re.sub(r"(.{80})(?=.)", "\\1\n", LOG),
    "wrapped-trimmed": re.sub(" \n", "\n", wrapped(LOG, 80, "\n")),
    "wrapped-stamped": prefixed(wrapped(LOG, 80), "[{:5}.250000] "),
    "wrapped-named": prefixed(wrapped(LOG, 80), "node01: "),
    "wrapped-lava": lava(wrapped(LOG, 80)),
    "prompt": prefixed("FS0:\\> " + LOG, "node01: "),
    "web": LOG.replace(" ", "\xa0"),
    "lava": lava(LOG),
    "syslog": syslog(LOG),
    "syslog-unended": syslog(LOG).replace("\n", ""),
    "syslog-twice": interleaved(syslog(LOG), syslog(LOG)),
    **{prefix: prefixed(LOG, prefix) for prefix in (
        "node01: ", "    ", "\t", "> ", "[node01] ", "{:6}\t", "10.0.0.7: ",
        "12:00:{:02} node01: ", "Dec {:2} 09:20:41 rack7 plumb[12]: ",
        "2026-12-25 09:20:{:02},123 INFO | ", "[{}.5] ",
        f"2026-12-25T09:20:{{:02}}.5+01:00 {MAC} plumb[{RUN}] ")}}


def runs(command, log):
    status, out, _ = command("report", "--format=json", log=log)
    return status, json.loads(out)["runs"]


@pytest.mark.parametrize("capture", CAPTURES)
def test_each_capture_gives_what_the_clean_log_does(command, capture):
    expected = runs(command, LOG)
    assert expected[0] == 0
    assert runs(command, CAPTURES[capture]) == expected


@pytest.mark.parametrize("width", range(66, 92))
def test_no_wrap_changes_a_curve(command, width):
    """Here the terminal wrapped the prefix too, and the banner is short."""
    log = prefixed(re.sub("build-id=\\w+", "build-id=1", PASSING), "n1: ")
    status, found = runs(command, wrapped(log, width))
    assert status == 3 or (
        found[0]["curves"] == runs(command, PASSING)[1][0]["curves"])


@pytest.mark.parametrize("first, second", [
    ("node01: ", "node02: "), ("0: ", "1: "), ("10.0.0.1: ", "10.0.0.2: "),
    ("09:20:{:02} n000001 | ", "09:20:{:02} n000002 | ")])
def test_interleaved_machines_stay_apart(command, first, second):
    other = FAILING.replace("1414.53", "7.00")
    status, found = runs(command, interleaved(
        prefixed(wrapped(PASSING, 80), first),
        prefixed(wrapped(other, 80), second)))
    assert status == 1
    for run, log, prefix in zip(
            found, (PASSING, other), (first, second), strict=True):
        assert prefix.endswith(run["prefix"] + " ") and run["prefix"]
        assert {**run, "prefix": "", "number": 1} == runs(command, log)[1][0]


def test_one_machines_end_does_not_complete_anothers_start(command):
    cut = PASSING.index("ok 3")
    status, found = runs(command, prefixed(PASSING[:cut], "a: ")
                         + prefixed(PASSING[cut:], "b: "))
    assert (status, len(found)) == (3, 2)


def test_a_lost_syslog_message_is_named(command):
    status, (run,) = runs(command, re.sub(".*# WARN.*\n", "", syslog(PASSING)))
    assert status == 3 and "lost (lines=1)" in run["problem"]


def test_what_keeps_lavas_log_from_being_read_is_named(command, monkeypatch):
    log = lava(PASSING)
    status, _, err = command("report", log=log.replace('"}', "}", 1))
    assert status == 2 and "line 1 is damaged" in err
    monkeypatch.setitem(sys.modules, "yaml", None)
    status, _, err = command("report", log=log)
    assert status == 2 and "python3-yaml" in err
