"""What the tests of plumb-inspect share."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Union

import pytest

ROOT = Path(__file__).resolve().parents[4]
PROGRAM = (ROOT / os.environ.get("PLUMB_BUILD", "build")
           / "host/asan/plumb-inspect")
RECORDINGS = Path(os.environ.get("PLUMB_RECORDINGS",
                                 ROOT.parent / "shared/data"))
# The sanitizers' own status must not pass for "bad input".
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}

Argument = Union[str, Path]


def run(*arguments: Argument) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([PROGRAM, *arguments], capture_output=True,
                          text=True, timeout=60,
                          env={**os.environ, **SANITIZERS})


def inspect(*arguments: Argument) -> Any:
    result = run("--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def witness(*command: Argument) -> str:
    """The output of a program that is not ours."""
    return subprocess.run(command, capture_output=True, text=True,
                          errors="replace", timeout=60, check=True).stdout


def recordings(kind: str) -> list[Any]:
    """A parameter for each recorded machine, or one that skips."""
    paths = sorted((RECORDINGS / kind).glob("*"))
    absent = pytest.mark.skip(
        reason=f"no recorded machines in {RECORDINGS / kind}; "
        "PLUMB_RECORDINGS names their folder")
    return ([pytest.param(path, id=path.stem) for path in paths]
            or [pytest.param(None, id="absent", marks=absent)])
