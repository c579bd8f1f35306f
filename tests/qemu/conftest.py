"""A test that takes `lab` runs once for each architecture."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from support.guest import Guest
from support.lab import Lab


@pytest.fixture(scope="session")
def open_lab(build: Path, tmp_path_factory: pytest.TempPathFactory
             ) -> Callable[[str], closing[Lab]]:
    """For fixtures that share a boot: `with open_lab(arch) as lab`."""
    return lambda arch: closing(
        Lab(arch, build, tmp_path_factory.mktemp(arch)))


@pytest.fixture
def lab(arch: str, open_lab: Callable[[str], closing[Lab]]) -> Iterator[Lab]:
    with open_lab(arch) as lab:
        yield lab


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A failure shows the serial log of each machine that is in use."""
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"serial log of {guest.machine}", guest.text)
                            for guest in Guest.in_use]
