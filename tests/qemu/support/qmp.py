"""QEMU's machine protocol and its human monitor, over a Unix socket."""

import json
import re
import socket
import time
from pathlib import Path
from typing import Any

from plumblib.errors import DeadlineError

REPLY_SECONDS = 30


class QmpError(Exception):
    """QEMU refused a command, or went away."""


class Qmp:
    def __init__(self, path: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(REPLY_SECONDS)
        self._replies = self._socket.makefile("rb")
        try:
            self._socket.connect(str(path))
            self.execute("qmp_capabilities")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def execute(self, command: str, **arguments: object) -> Any:
        """An underscore in an argument's name stands for a hyphen."""
        request = {"execute": command, "arguments": {
            name.replace("_", "-"): each for name, each in arguments.items()}}
        self._socket.sendall(json.dumps(request).encode() + b"\n")

        # The greeting and events arrive between replies.
        deadline = time.monotonic() + REPLY_SECONDS
        while time.monotonic() < deadline:
            line = self._replies.readline()
            if not line:
                raise QmpError(f"{command}: QEMU closed the connection")
            reply = json.loads(line)
            if "error" in reply:
                raise QmpError(f"{command}: {reply['error']}")
            if "return" in reply:
                return reply["return"]
        raise DeadlineError(f"{command}: no reply in {REPLY_SECONDS} s")

    def monitor(self, command: str, cpu: int = 0) -> str:
        return str(self.execute(
            "human-monitor-command", command_line=command, cpu_index=cpu))

    def translate(self, address: int, cpu: int = 0) -> int | None:
        """The physical address by QEMU's own walk, or None if unmapped."""
        reply = self.monitor(f"gva2gpa {address:#x}", cpu).strip()
        if reply == "Unmapped":
            return None
        if match := re.fullmatch(r"gpa: (0x[0-9a-f]+|0)", reply):
            return int(match[1], 16)
        raise QmpError(f"gva2gpa {address:#x}: {reply}")
