"""Power-cycles a labgrid target that boots Plumb, and judges its log.

PYTHONPATH=/usr/local/lib/plumb pytest --lg-env=labgrid-env.yaml \
    labgrid_test.py
"""

from pathlib import Path
from typing import Any

from plumblib.log import ktap

# A server's firmware alone can take minutes.
DEADLINE_SECONDS = 900
END_LINE = r"# PLUMB END [^\n]*\n"


def test_plumb(target: Any) -> None:
    power = target.get_driver("PowerProtocol")
    console = target.get_driver("ConsoleProtocol")
    power.cycle()
    try:
        _, before, _, end = console.expect(END_LINE, timeout=DEADLINE_SECONDS)
    finally:
        power.off()
    Path("plumb.log").write_bytes(before + end)
    report = ktap.parse(before + end)
    assert report.verdict is ktap.Verdict.PASSED, report.describe()
