"""The image's own suites catch bugs that are planted in the image."""

import re
from contextlib import ExitStack

import pytest

from plumblib.ktap import Outcome
from support.mutant import Mutant

# One build holds three bugs, as each shows in a test that the others spare:
# no invalidation on other CPUs, other memory types on CPU 2, a wrong lookup.
BUGS = {
    "x86_64": [
        ("arch/x86_64/tlb.c", "if (behind)", "if (behind && !cpu->index)"),
        ("arch/x86_64/mmu.c", "MSR_PAT, X86_PAT)",
         "MSR_PAT, cpu->index == 2 ? firmware->pat : X86_PAT)")],
    "aarch64": [
        ("arch/aarch64/mmu.c", 'bytes, "is")', 'bytes, "")'),
        ("arch/aarch64/mmu.c", "arm_switch_regime(&regime);",
         "regime.mair ^= cpu->index == 2 ? 0x4400 : 0;"
         "arm_switch_regime(&regime);")],
}
WRONG_LOOKUP = ("mm/lookup.c", "(address & offset_mask)", "(address & 0xfff)")
UNUSED_SUITES = [f"tests/suites/{each}%" for each in (
    "bench", "mm_access", "mm_layout", "mm_reach", "mm_shapes", "unwind")]
SEED = 77


@pytest.fixture(scope="module")
def report(arch, root, third_party, tmp_path_factory, open_lab):
    tree = Mutant(root, third_party, tmp_path_factory.mktemp("mutant"),
                  without=UNUSED_SUITES)
    with ExitStack() as stack:
        for bug in *BUGS[arch], WRONG_LOOKUP:
            stack.enter_context(tree.planted(*bug))
        image = tree.build(f"{arch}/plumb.efi")
    with open_lab(arch) as lab:
        # The stress ends at its first failure, so this is only a deadline.
        yield lab.run("--run=mm.tlb,mm.stress,smp.online,smp.coherence",
                      "--duration=30", f"--seed={SEED}", image=image)


def failures(report, test):
    """The notes of that test in each format, where it must have failed."""
    results = [each for each in report.results if each.name.startswith(test)]
    assert {each.outcome for each in results} == {Outcome.FAIL}
    return ["\n".join(each.notes) for each in results]


def test_a_missing_shootdown_fails_mm_tlb(report):
    for notes in failures(report, "mm.tlb."):
        assert "expected a fault (not mapped), actual no fault" in notes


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
