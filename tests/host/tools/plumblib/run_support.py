"""A stand-in for QEMU that plays back a serial log."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ARCHES = ["x86_64", "aarch64"]
START = "\x1b[2JKTAP version 1\r\n1..1\r\n"
PASS = START + "ok 1 a\r\n# PLUMB END verdict=pass pass=1 fail=0 skip=0\r\n"
FAIL = (START
        + "not ok 1 a\r\n# PLUMB END verdict=fail pass=0 fail=1 skip=0\r\n")
USAGE = "plumb: no --x\r\n# PLUMB END verdict=usage pass=0 fail=0 skip=0\r\n"
HANG = "time.sleep(60)"

EMULATOR = """#!{python}
import json, os, sys, time
if sys.argv[1:] == ["--version"]:
    sys.exit(print("QEMU emulator version 0.0.0"))
with open(__file__ + ".json", "w") as file:
    json.dump({{"pid": os.getpid(), "argv": sys.argv}}, file)
with open(os.path.dirname(__file__) + "/boots", "a") as file:
    print(*sys.argv, file=file)
os.write(1, {log!r})
{ending}
"""


class Command:
    def __init__(self, root: Path, folder: Path):
        self.folder = folder
        self.command = [sys.executable, root / "tools/plumb"]
        self.environment = {"PATH": str(folder)}
        for arch in ARCHES:
            (folder / arch).mkdir()
            (folder / arch / "plumb.efi").touch()
            (folder / arch / "firmware").touch()
            self.environment[f"PLUMB_FIRMWARE_{arch.upper()}"] = str(
                folder / arch / "firmware")
            self.play(PASS, arch=arch)

    def play(self, log, ending="", arch="x86_64"):
        path = self.folder / f"qemu-system-{arch}"
        path.write_text(EMULATOR.format(
            python=sys.executable, log=log.encode(), ending=ending))
        path.chmod(0o755)

    def start(self, *arguments, verb="run"):
        return subprocess.Popen(
            [*self.command, verb, f"--images={self.folder}", *arguments],
            env=self.environment, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE)

    def run(self, *arguments, verb="run"):
        with self.start(*arguments, verb=verb) as process:
            out, err = process.communicate(timeout=30)
        return process.returncode, out.decode(), err.decode()

    def record(self):
        return json.loads(
            (self.folder / "qemu-system-x86_64.json").read_text())

    def value(self, flag):
        argv = self.record()["argv"]
        return argv[argv.index(flag) + 1]

    def boots(self):
        return (self.folder / "boots").read_text().splitlines()

    def matrix(self, text):
        (self.folder / "matrix.ini").write_text(text)
        return f"--matrix={self.folder / 'matrix.ini'}"

    def assert_emulator_ended(self):
        with pytest.raises(ProcessLookupError):
            os.kill(self.record()["pid"], 0)
