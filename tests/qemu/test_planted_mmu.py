"""The image's own suites catch bugs that are planted in the image."""

import re

import pytest

from plumblib.log.ktap import Outcome
from tests.mutants.mutant import CATALOGUE
from tests.mutants.tree import Tree

# One build holds three bugs, as each shows in a test that the others spare.
SHOOTDOWN = {"x86_64": "tlb.x86-no-shootdown",
             "aarch64": "tlb.arm-no-broadcast"}
TYPES = {"x86_64": "types.x86-firmware-pat-on-one-cpu",
         "aarch64": "types.arm-other-mair-on-one-cpu"}
LOOKUP = "tables.offset-lost-in-a-block"
SEED = 77


@pytest.fixture(scope="module")
def report(arch, root, build, third_party, tmp_path_factory, open_lab):
    tree = Tree(root, build, third_party, tmp_path_factory.mktemp("tree"))
    edits = (CATALOGUE[name].edit
             for name in (SHOOTDOWN[arch], TYPES[arch], LOOKUP))
    with tree.planted(*edits), open_lab(arch) as lab:
        # The stress ends at its first failure, so this is only a deadline.
        return lab.run("--run=mm.tlb,mm.stress,smp.online,smp.coherence",
                       "--duration=30", f"--seed={SEED}",
                       image=tree.build(arch, "plumb.efi"))


def failures(report, test):
    """The notes of that test in each format, where it must have failed."""
    results = [each for each in report.results if each.name.startswith(test)]
    assert {each.outcome for each in results} == {Outcome.FAIL}
    return ["\n".join(each.notes) for each in results]


def test_a_missing_shootdown_fails_mm_tlb(report, arch):
    for notes in failures(report, "mm.tlb."):
        assert re.search(CATALOGUE[SHOOTDOWN[arch]].says, notes)


def test_other_memory_types_on_one_cpu_fail_smp_online(report):
    for notes in failures(report, "smp.online."):
        assert re.findall(r"FAIL \S+ CPU (\d), (?:PAT|MAIR): ", notes) == ["2"]


def test_a_failing_stress_gives_its_seed_and_operation(report):
    for notes in failures(report, "mm.stress."):
        assert re.search(
            rf"--seed={SEED}: CPU \d was at operation \d+, [a-z]+ at 0x\w+",
            notes)


def test_a_test_that_these_bugs_spare_still_passes(report):
    assert {name.rsplit(".", 1)[0]
            for name in report.names(Outcome.PASS)} == {"smp.coherence"}
