"""Fixtures for the host tests."""

import pytest

from tests.host.tools.plumblib.log_support import Plumb


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    return Plumb(tmp_path, capfd, monkeypatch)
