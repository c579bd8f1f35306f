"""mm.rules names the faults of the emulator itself, and no others."""

import re

import pytest

from plumblib.log.ktap import Verdict
from plumblib.vm.known import qemu_version

FINDINGS = {
    "x86_64": [
        r"WARN mmu reserved-fault-present-bit: .* expected 0xe00000009, "
        r"actual 0xe00000008"],
    "aarch64": [
        r"FAIL .* fetch succeeded although .*DBM",
        r"FAIL a privileged read succeeded although the level 0 entry is a "
        r"block, which that level cannot hold \(512 GiB page\)"],
}
FORMAT = {"x86_64": "4level", "aarch64": "4k"}


def test_the_faults_of_qemu_7_2_are_each_told_once(lab):
    if qemu_version(f"qemu-system-{lab.arch}") != "7.2":
        pytest.skip("another version of QEMU has other faults")
    known = ["--known=mm.rules.oversized.4k,mm.rules.clean-code.4k"]
    guest = lab.boot(f"--run=mm.rules*.{FORMAT[lab.arch]}", "--finish=halt",
                     *(known if lab.arch == "aarch64" else []), nvme=False)
    assert guest.wait_for_report().verdict is Verdict.PASSED
    found = re.findall(r"^# ((?:FAIL|WARN) .*)", guest.text, re.MULTILINE)
    assert len(found) == len(FINDINGS[lab.arch]), found
    for line, pattern in zip(found, FINDINGS[lab.arch]):
        assert re.match(pattern, line)
