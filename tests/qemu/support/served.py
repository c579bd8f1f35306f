"""Talks to an image that runs with --serve."""

import re
import socket
import subprocess
import time
from collections.abc import Callable

from plumblib.errors import DeadlineError
from plumblib.vm.machine import Nic

from .guest import POLL_SECONDS, WAIT_SECONDS, Guest

TOKEN = "Zq9-lab-token"
AUTHORIZATION = f"Authorization: Bearer {TOKEN}"


def forwarding(model: str = "virtio-net-pci",
               services: tuple[tuple[int, str], ...] = ()) -> Nic:
    """QEMU takes a free port, so no other test can take it first."""
    return Nic(model, forwards=((0, 80),), services=services)


class Link:
    """One connection, which sends whatever it is told to."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(
            ("127.0.0.1", port), WAIT_SECONDS)
        self._reader = self.socket.makefile("rb")

    def close(self) -> None:
        self._reader.close()
        self.socket.close()

    def send(self, line: str, body: bytes = b"", length: int | None = None,
             header: str = AUTHORIZATION) -> None:
        length = len(body) if length is None else length
        self.socket.sendall(
            f"{line} HTTP/1.1\r\n{header}\r\nContent-Length: {length}\r\n\r\n"
            .encode() + body)

    def read_head(self) -> tuple[int, int]:
        """The status and the length."""
        head = b"".join(iter(lambda: self._reader.readline().rstrip(), b""))
        length = re.search(rb"Content-Length: (\d+)", head)
        return int(head.split()[1]), int(length[1]) if length else 0

    def reply(self) -> tuple[int, bytes]:
        status, length = self.read_head()
        return status, self._reader.read(length)

    def ask(self, line: str, body: bytes = b"") -> bytes:
        self.send(line, body)
        status, answer = self.reply()
        assert status == 200, (line, status, answer)
        return answer

    def begin_write(self, offset: int, length: int) -> None:
        """Returns once the server has counted it and waits for the body."""
        self.send(f"POST /window/write?offset={offset}", length=length,
                  header=f"{AUTHORIZATION}\r\nExpect: 100-continue")
        assert self.reply() == (100, b"")

    def wait_until(self, line: str, holds: Callable[[bytes], bool]) -> bytes:
        deadline = time.monotonic() + WAIT_SECONDS
        while not holds(answer := self.ask(line)):
            if time.monotonic() > deadline:
                raise DeadlineError(f"{line} still gives {answer!r}")
            time.sleep(POLL_SECONDS)
        return answer


class Served:
    """Waits for the first run's end, from when the server listens."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.report = guest.wait_for_report()
        table = guest.qmp.monitor("info usernet")
        forward = re.search(r"HOST_FORWARD\]\s+\d+\s+\S+\s+(\d+)", table)
        assert forward, table
        self.port = int(forward[1])

    def curl(self, path: str, body: bytes | None = None,
             header: str = AUTHORIZATION) -> tuple[int, bytes]:
        """A POST if there is a body. Gives the status and the reply."""
        post = [] if body is None else ["-H", header, "--data-binary", "@-"]
        output = subprocess.run(
            ["curl", "-q", "-sS", "--noproxy", "*", "-w", "%{http_code}",
             *post, f"http://127.0.0.1:{self.port}{path}"],
            input=body or b"", stdout=subprocess.PIPE, check=True,
            timeout=WAIT_SECONDS).stdout
        return int(output[-3:]), output[:-3]

    def ok(self, path: str, body: bytes | None = None) -> bytes:
        status, answer = self.curl(path, body)
        assert status == 200, (path, status, answer)
        return answer
