"""gdb steps through an invalidation on arm64. No test in the image can judge
one: QEMU needs no barrier, and with a granule above 4 KiB it drops its whole
TLB whichever address is named."""

import re

import pytest

from support.debugger import Debugger

PAGE_BYTES = 64 << 10
MAX_STEPS = 200
REGIMES = {
    "aarch64-el1": ((), (), "vaae1is"),
    "aarch64-el2": (("virtualization=on",), ("--e2h=off",), "vae2is"),
}


def trace_call(debugger):
    """The barriers and invalidations up to the return, with their operands."""
    output = debugger.run(
        "set $return = $x30", "set $steps = 0",
        f"while $pc != $return && $steps++ < {MAX_STEPS}",
        "x/i $pc",
        # The low five bits of a system instruction name its register.
        'eval "set $operand = $x%d", (*(unsigned *)$pc & 31) % 31',
        'printf "operand %#lx\\n", $operand', "stepi", "end")
    steps = re.findall(r"^=> .*:\t(dsb|isb|tlbi)\t?(\w*).*\noperand (\w+)$",
                       output, re.MULTILINE)
    return [f"{name} {kind} {operand}" if name == "tlbi"
            else f"{name} {kind}".strip() for name, kind, operand in steps]


@pytest.mark.parametrize("regime", REGIMES)
def test_one_page_is_named_in_4_kib_units_between_barriers(open_lab, regime):
    board, options, operation = REGIMES[regime]
    with open_lab("aarch64") as lab:
        debugger = Debugger(lab, "--run=mm.tlb.64k", *options, cpu_count=1,
                            board_options=board, window=None, nvme=False)
        address, = debugger.values("$x0", after=(
            f"hbreak *mmu_invalidate if $x1 == {PAGE_BYTES}", "continue"))
        trace = trace_call(debugger)
    assert trace == ["dsb ishst", f"tlbi {operation} {address >> 12:#x}",
                     "dsb ish", "isb"], f"at {address:#x} it ran {trace}"


def test_a_core_with_late_stores_gets_a_second_invalidation(open_lab):
    with open_lab("aarch64") as lab:
        debugger = Debugger(lab, "--run=mm.tlb.64k", cpu="neoverse-n1",
                            cpu_count=1, window=None, nvme=False)
        debugger.values("$x0", after=(
            f"hbreak *mmu_invalidate if $x1 == {PAGE_BYTES}", "continue"))
        trace = trace_call(debugger)
    assert trace[2:] == ["dsb ish", "isb", "tlbi vaae1is 0", "dsb ish", "isb"]
