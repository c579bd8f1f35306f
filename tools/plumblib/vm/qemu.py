"""Runs QEMU, or another hypervisor, and reads its serial port."""

import os
import queue
import selectors
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from ..errors import DeadlineError
from .group import Group

STOP_SECONDS = 5
POLL_SECONDS = 0.1
# As much as a pipe can hold.
CHUNK_BYTES = 1 << 20
MESSAGE_BYTES = 1 << 16


class Qemu:
    """A running machine. Use it in a `with` block, which ends the process.
    With `whole_group`, it also ends those that the process started."""

    def __init__(self, command: Sequence[str], whole_group: bool = False,
                 variables: Mapping[str, str] | None = None) -> None:
        self._stderr = tempfile.TemporaryFile()
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=self._stderr, env={**os.environ, **(variables or {})},
            process_group=0 if whole_group else None)
        self._group = Group(self._process) if whole_group else None
        self._has_stopped = False
        self._received: list[bytes] = []
        self._unread: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # A thread drains the port, so the guest never waits for the caller.
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Qemu":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        for file in self._process.stdin, self._process.stdout, self._stderr:
            if file:
                file.close()

    def _chunks(self) -> Iterator[bytes]:
        """Ends after stop(), though some stray process may hold the pipe."""
        assert self._process.stdout
        pipe, is_last = self._process.stdout.fileno(), False
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while not is_last:
                is_last = self._has_stopped
                if selector.select(POLL_SECONDS):
                    if not (chunk := os.read(pipe, CHUNK_BYTES)):
                        return
                    yield chunk

    def _keep(self, line: bytes) -> None:
        self._received.append(line)
        self._unread.put(line)

    def _drain(self) -> None:
        rest = b""
        for chunk in self._chunks():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                self._keep(line + b"\n")
        if rest:
            self._keep(rest)
        self._unread.put(b"")

    @property
    def serial(self) -> bytes:
        """Every line so far, read or not."""
        return b"".join(self._received)

    def lines(self, seconds: float) -> Iterator[bytes]:
        """Yields unread lines, with their endings, until QEMU exits."""
        deadline = time.monotonic() + seconds
        while (remaining := deadline - time.monotonic()) > 0:
            try:
                line = self._unread.get(timeout=remaining)
            except queue.Empty:
                break
            if not line:
                self._unread.put(line)
                return
            yield line
        raise DeadlineError(f"the deadline of {seconds:g} s passed")

    def send(self, text: str) -> None:
        """Types on the serial port."""
        assert self._process.stdin
        self._process.stdin.write(text.encode())
        self._process.stdin.flush()

    def wait(self, seconds: float) -> int | None:
        """QEMU's exit status, or None if it still runs after that long."""
        try:
            status = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        self._reader.join(min(seconds, STOP_SECONDS))
        return status

    def stop(self) -> None:
        if self._group:
            self._group.end(STOP_SECONDS)
        else:
            self._process.terminate()
            if self.wait(STOP_SECONDS) is None:
                self._process.kill()
        self._has_stopped = True
        self.wait(STOP_SECONDS)

    def messages(self) -> str:
        """The end of what QEMU itself has printed so far."""
        file = self._stderr.fileno()
        start = max(0, os.fstat(file).st_size - MESSAGE_BYTES)
        text = os.pread(file, MESSAGE_BYTES, start).decode(errors="replace")
        return (text.partition("\n")[2] if start else text).strip()
