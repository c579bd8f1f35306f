"""Runs `plumb collect` on loopback."""

import subprocess
import sys
from pathlib import Path

from plumblib.vm.qemu import Qemu

from .guest import WAIT_SECONDS

PLUMB = Path(__file__).resolve().parents[3] / "tools/plumb"


class Collector(Qemu):
    """Like QEMU, it is a process whose lines are awaited with a deadline."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        super().__init__([sys.executable, "-B", str(PLUMB), "collect",
                          f"--dir={folder}", f"--port={port}"])
        self.folder = folder
        self.address = self.next_line().removeprefix("listening on ")
        self.port = int(self.address.partition(":")[2])

    def __enter__(self) -> "Collector":
        return self

    def next_line(self) -> str:
        for line in self.lines(WAIT_SECONDS):
            return line.decode().rstrip()
        raise subprocess.SubprocessError(self.messages())

    def kill(self) -> None:
        self._process.kill()
        self._process.wait(WAIT_SECONDS)

    def logs(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes()
                for path in sorted(self.folder.iterdir())}
