"""The fixtures of the other tests of tools/plumb."""

from tests.host.tools.plumblib.conftest import command

__all__ = ["command"]
