"""The order. tests. How many rounds they get depends on the host's load, so
`make faults` shows that they find a lost barrier."""

import re

from plumblib.log.ktap import Outcome
from support.patch import patched_image

RETURN_OK = {"x86_64": "31c0c3", "aarch64": "00008052c0035fd6"}


def test_a_pass_has_enough_rounds_and_a_skip_says_why(lab):
    report = lab.run("--run=order.*,pci.config", "--duration=0.05",
                     cpu_count=2, nvme=False)
    assert report.names(Outcome.FAIL) == []
    for name, cpus in (("wrc", 3), ("iriw", 4)):
        assert report.result(f"order.{name}.fence").reason == (
            f"this shape needs {cpus} CPUs")
    pairs = [each for each in report.results
             if re.match(r"order\.(?!wrc|iriw)", each.name)]
    assert len(pairs) == 17
    for result in pairs:
        least = {"order.late-store": 100,
                 "order.atomics": 200}.get(result.name, 2000)
        rounds, = re.findall(r"^(\d+) rounds", "\n".join(result.notes), re.M)
        if result.outcome is Outcome.PASS:
            assert int(rounds) >= least
        elif result.outcome is Outcome.SKIP:
            assert int(rounds) < least and "too few rounds" in result.reason
    assert "; the control, plain " in "\n".join(
        report.result("order.sb.fence").notes)


def test_a_store_through_a_stale_translation_is_named(lab):
    image = patched_image(lab, "mmu_invalidate",
                          bytes.fromhex(RETURN_OK[lab.arch]))
    result, = lab.run("--run=order.late-store", "--duration=20", image=image,
                      cpu_count=2, nvme=False).results
    assert result.outcome is Outcome.FAIL
    assert "a store by CPU 1 landed after its page was unmapped" in "\n".join(
        result.notes)
