"""Runs one QEMU process and reads its serial port."""

import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence

from ..errors import DeadlineError

STOP_SECONDS = 5


class Qemu:
    """A running machine. Use it in a `with` block, which ends the process."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stderr = tempfile.TemporaryFile()
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=self._stderr)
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

    def _drain(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            self._received.append(line)
            self._unread.put(line)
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
        self._reader.join(STOP_SECONDS)
        return status

    def stop(self) -> None:
        self._process.terminate()
        if self.wait(STOP_SECONDS) is None:
            self._process.kill()
            self.wait(STOP_SECONDS)

    def messages(self) -> str:
        """What QEMU itself printed. Call it once QEMU has exited."""
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace").strip()
