"""The LAVA job's patterns and the CI script, against real runs."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

MIXED = "--run=selftest.fail,pci.bars,wc.blocks,selftest.crash"


@pytest.fixture(scope="module")
def monitor(root):
    job = yaml.safe_load((root / "tools/samples/lava-job.yaml").read_text())
    return job["actions"][-1]["test"]["monitors"][0]


def record(monitor, log, step):
    """The cases that LAVA records from a log that comes `step` characters at
    a time, or None if it never sees the end. Like pexpect, it takes the
    earliest match in what has come so far."""
    patterns = [re.compile(monitor[key], re.DOTALL)
                for key in ("end", "pattern")]
    stream = log[re.search(monitor["start"], log).end():]
    cases, pending = [], ""
    for offset in range(0, len(stream), step):
        pending += stream[offset:offset + step]
        while found := [match for each in patterns
                        if (match := each.search(pending))]:
            match = min(found, key=re.Match.start)
            if match.re is patterns[0]:
                return cases
            cases.append((match["test_case_id"], monitor["fixupdict"].get(
                match["result"], match["result"])))
            pending = pending[match.end():]
    return None


@pytest.mark.parametrize("option, cases", [
    (MIXED, [("selftest.fail", "fail"), ("pci.bars", "pass"),
             ("wc.blocks", "skip"), ("selftest.crash", "fail"),
             ("END", "fail")]),
    ("--run=pci.bars", [("pci.bars", "pass"), ("END", "pass")]),
    ("--rnu", [("END", "fail")]),
], ids=["mixed", "passed", "usage"])
def test_lava_records_each_result_and_the_verdict(
        monitor, open_lab, option, cases):
    with open_lab("aarch64") as lab:
        log = lab.run_to_end(option, cpu_count=1).serial.decode("latin-1")
    for step in 64, 1, len(log):
        assert record(monitor, log, step) == cases
    assert record(monitor, log.partition("# PLUMB END")[0], 64) is None


def test_the_ci_script_keeps_a_failure_and_goes_on(root, tmp_path):
    (tmp_path / "plumb").write_text(
        '#!/bin/sh\necho "$*"\n[ "$2" != --arch=x86_64 ]\n')
    (tmp_path / "plumb").chmod(0o755)
    (tmp_path / "a/b").mkdir(parents=True)
    copy = shutil.copy(root / "tools/samples/ci.sh", tmp_path / "a/b")
    result = subprocess.run(
        [copy, tmp_path / "out", "--seed=1"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, timeout=60)
    assert result.returncode == 1
    assert (tmp_path / "out/aarch64.log").read_text() == (
        "run --arch=aarch64 --raw -- --seed=1\n")
