"""A test that takes `lab` runs once for each architecture."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from support.lab import Lab


@pytest.fixture
def lab(arch: str, build: Path, tmp_path: Path) -> Iterator[Lab]:
    lab = Lab(arch, build, tmp_path)
    yield lab
    lab.close()
    # pytest shows this when the test has failed.
    for guest in lab.guests:
        print(f"serial log of {guest.machine}:\n{guest.text}")
