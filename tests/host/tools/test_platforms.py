"""`make platforms` agrees with the manual, and its judge is hard to fool."""

import pytest

from plumblib.log import ktap
from tests.platforms.__main__ import record
from tests.platforms.catalogue import (Claim, Fault, Platform, passed,
                                       table_cells)
from tests.platforms.machines import Bochs

PLATFORM = Platform(
    "own", "Own", Bochs("own"), (), (Claim("TLBs", "tags", passed("mm.a")),),
    (Fault("mm.b", "it drops a bit", "bit 7"),))
LOG = """KTAP version 1
1..2
ok 1 mm.a
# FAIL bit 7 is lost
ok 2 mm.b.4k # XFAIL bit 7 is lost
# PLUMB END verdict=pass pass=1 fail=0 skip=0 known=1
"""


def test_the_manual_claims_what_the_platforms_must_show(root):
    section = (root / "docs/real-machines.md").read_text().partition(
        "## What has run where")[2]
    header, _, *rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in section.splitlines() if line.startswith("|")]
    column = header.index("In `make platforms`")
    assert {len(row) for row in rows} == {len(header)}
    assert {row[0]: row[column] for row in rows
            if row[column]} == table_cells()


@pytest.mark.parametrize("old, new, objection", [
    ("", "", None), ("mm.a", "mm.c", "does not show tags"),
    ("# FAIL bit 7", "# FAIL bit 8", "mm.b.4k failed in a new way"),
    ("# PLUMB END", "#", "end")])
def test_only_the_expected_log_passes(old, new, objection):
    log = LOG.replace(old, new)
    found = PLATFORM.objections(ktap.parse(log.encode()), log)
    assert len(found) == bool(objection)
    assert all(objection in each for each in found)


def test_a_machine_that_hangs_is_stopped_and_its_log_says_so(
        monkeypatch, tmp_path):
    monkeypatch.setattr("tests.platforms.__main__.RUN_SECONDS", 0.05)
    assert b"deadline of 0.05 s passed" in record(
        ["sleep", "600"], tmp_path / "log")
