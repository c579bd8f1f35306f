"""How backtraces show guesses, and what they cost."""

import re

from plumblib.machine import NS_PER_INSTRUCTION
from support.readers import backtrace

FRAME_INSTRUCTIONS = {"x86_64": 18, "aarch64": 16}
SAMPLE_INSTRUCTIONS = 1500


def guesses(result):
    return re.findall(r"^  \[\?\] 0x[0-9a-f]{8} (\w+)\+0x[0-9a-f]+$",
                      "\n".join(result.notes), re.MULTILINE)


def test_only_a_broken_chain_gets_guesses_and_the_budgets_hold(lab):
    report = lab.run("--run=unwind.chain,unwind.scan,bench.unwind*",
                     cpu_count=1, count_instructions=True)
    assert guesses(report.result("unwind.chain")) == []
    broken = report.result("unwind.scan")
    assert "chain_outer" in guesses(broken)
    assert [each.function for each in backtrace(broken.notes)] == [
        "chain_inner"]

    cost = {each.name: each.value / NS_PER_INSTRUCTION
            for each in report.metrics}
    assert cost["bench.unwind"] <= FRAME_INSTRUCTIONS[lab.arch]
    assert cost["bench.unwind.sample"] < SAMPLE_INSTRUCTIONS


def test_the_option_adds_guesses_to_a_whole_chain(lab):
    crash = lab.run("--run=selftest.crash", "--unwind=scan",
                    cpu_count=1).result("selftest.crash")
    assert backtrace(crash.notes)[1].function == "crash_middle"
    assert {"crash_middle", "selftest_crash"} <= set(guesses(crash))
