"""How backtraces show guesses."""

import re

from support.readers import backtrace


def guesses(result):
    return re.findall(r"^  \[\?\] 0x[0-9a-f]{8} (\w+)\+0x[0-9a-f]+$",
                      "\n".join(result.notes), re.MULTILINE)


def test_only_a_broken_chain_gets_guesses(lab):
    report = lab.run("--run=unwind.chain,unwind.scan", cpu_count=1)
    assert guesses(report.result("unwind.chain")) == []
    broken = report.result("unwind.scan")
    assert "chain_outer" in guesses(broken)
    assert [each.function for each in backtrace(broken.notes)] == [
        "chain_inner"]


def test_the_option_adds_guesses_to_a_whole_chain(lab):
    crash = lab.run("--run=selftest.crash", "--unwind=scan",
                    cpu_count=1).result("selftest.crash")
    assert backtrace(crash.notes)[1].function == "crash_middle"
    assert {"crash_middle", "selftest_crash"} <= set(guesses(crash))
