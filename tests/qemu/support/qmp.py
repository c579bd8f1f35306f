"""QEMU's machine protocol and its human monitor, over a Unix socket."""

import json
import re
import socket
import tempfile
import time
from collections.abc import Iterator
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
        self._events: dict[str, Any] = {}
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

        for reply in self._messages(command):
            if "error" in reply:
                raise QmpError(f"{command}: {reply['error']}")
            if "return" in reply:
                return reply["return"]

    def _messages(self, awaited: str) -> Iterator[Any]:
        """The greeting and events arrive between replies."""
        deadline = time.monotonic() + REPLY_SECONDS
        while time.monotonic() < deadline:
            line = self._replies.readline()
            if not line:
                raise QmpError(f"{awaited}: QEMU closed the connection")
            message = json.loads(line)
            if "event" in message:
                self._events[message["event"]] = message.get("data")
            yield message
        raise DeadlineError(f"{awaited}: no reply in {REPLY_SECONDS} s")

    def wait_for_event(self, name: str) -> Any:
        """The data of an event, which may have come already."""
        messages = self._messages(name)
        while name not in self._events:
            next(messages)
        return self._events.pop(name)

    def monitor(self, command: str, cpu: int = 0) -> str:
        return str(self.execute(
            "human-monitor-command", command_line=command, cpu_index=cpu))

    def read_physical(self, address: int, size: int) -> bytes:
        with tempfile.NamedTemporaryFile() as file:
            self.execute(
                "pmemsave", val=address, size=size, filename=file.name)
            return file.read()

    def ram_ranges(self) -> list[range]:
        """Where the board has its main memory."""
        view = next(each for each in self.monitor("info mtree -f").split(
            "FlatView") if 'AS "memory"' in each)
        return [range(int(first, 16), int(last, 16) + 1)
                for first, last in re.findall(
                    r"(\w+)-(\w+) \(prio \d+, ram\): \S+\.ram\b", view)]

    def bar_address(self, vendor: int, device: int, bar: int) -> int:
        """Of a function on the root bus."""
        return next(
            int(region["address"])
            for each in self.execute("query-pci")[0]["devices"]
            if (each["id"]["vendor"], each["id"]["device"]) == (vendor, device)
            for region in each["regions"] if region["bar"] == bar)

    def translate(self, address: int, cpu: int = 0) -> int | None:
        """The physical address by QEMU's own walk, or None if unmapped."""
        reply = self.monitor(f"gva2gpa {address:#x}", cpu).strip()
        if reply == "Unmapped":
            return None
        if match := re.fullmatch(r"gpa: (0x[0-9a-f]+|0)", reply):
            return int(match[1], 16)
        raise QmpError(f"gva2gpa {address:#x}: {reply}")
