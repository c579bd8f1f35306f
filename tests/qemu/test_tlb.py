"""The TLB tests name QEMU's own faults, and CPU errata are matched."""

import re

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.known import known_faults

CAUSES = {
    "mm.shootdown.large-code":
        r"another part of a .*iB page .* an instruction fetch",
    "mm.shootdown.range-block": r"TLBI RVA\w+ .* another part of a ",
    "mm.shootdown.range-long": r"the (first|last) page of a range of \d{7} ",
}
# A Cortex-A55, and an Alder Lake with no microcode.
CPUS = {"aarch64": "max,pauth-impdef=on,midr=0x412fd050",
        "x86_64": "max,vendor=GenuineIntel,family=6,model=151"}
ERRATA = {"aarch64": ["late-access", "dirty-update"],
          "x86_64": ["invlpg-global", "page-resize"]}
MEETS_ONE = {"aarch64": ("mm.shootdown.dirty-race", "dirty-update"),
             "x86_64": ("mm.spaces.other", "invlpg-global")}


@pytest.fixture(scope="module")
def guest(arch, open_lab):
    with open_lab(arch) as lab:
        return lab.run_to_end(
            f"--run={','.join(CAUSES)},{MEETS_ONE[arch][0]},mm.accessed-dirty",
            cpu=CPUS[arch], cpu_count=2)


def test_each_known_fault_is_found_with_its_cause(guest, arch):
    assert guest.report.verdict is Verdict.PASSED
    for fault in known_faults(arch, [f"--run={','.join(CAUSES)}"]):
        result = guest.report.result(fault.test)
        assert result.outcome is Outcome.KNOWN
        assert re.search(CAUSES[fault.test], result.reason)


def test_the_log_names_each_erratum_once(guest, arch):
    assert re.findall(r"^# erratum (\S+), first on CPU 0: ", guest.text,
                      re.MULTILINE) == ERRATA[arch]


def test_a_test_that_an_erratum_rules_out_warns_and_skips(guest, arch):
    test, erratum = MEETS_ONE[arch]
    assert guest.report.result(test).outcome is Outcome.SKIP
    assert f"# WARN erratum {erratum}: " in guest.text
