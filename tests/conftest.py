"""Fixtures for the host tests and the end-to-end tests alike."""

import os
from pathlib import Path

import pytest

from plumblib.vm.machine import ARCHES

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def root() -> Path:
    return ROOT


@pytest.fixture(scope="session")
def build() -> Path:
    return ROOT / os.environ.get("PLUMB_BUILD", "build")


@pytest.fixture(scope="session")
def third_party() -> Path:
    return ROOT / os.environ.get("PLUMB_THIRD_PARTY", "build/third-party")


@pytest.fixture(scope="session", params=ARCHES)
def arch(request: pytest.FixtureRequest) -> str:
    return request.param
