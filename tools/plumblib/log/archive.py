"""A folder with one log for each run. The files are its only state, so a
collector that restarts goes on where the last one stopped."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from ..errors import UsageError
from .capture import GAP
from .ktap import END, HEADER

MACHINE = r"[0-9a-f]{2}(?:-[0-9a-f]{2}){5}"
RUN = r"[0-9a-f]{16}"
NAME = re.compile(rf"(?P<stem>(?P<machine>{MACHINE})_\d{{8}}T\d{{6}}Z_"
                  rf"(?P<run>{RUN})(?:-(?P<copy>\d+))?)(?:\.incomplete)?\.log")
FRAME = re.compile(rf"^(?:({HEADER})|{END.pattern})\n".encode(), re.MULTILINE)
# The image writes no longer line.
LINE_BYTES = 512
CHUNK_BYTES = 1 << 20
# The first line of a file that lacks the start of its log.
LOST_START = re.compile(
    rf"{GAP}bytes=(\d{{1,18}}) before this file\n".encode())


class Log:
    """One file, which holds its log from offset `start` up to `end`. Its name
    says whether it is complete: whole, and its last plan has an end line."""

    def __init__(self, stem: Path, path: Path | None = None, start: int = 0
                 ) -> None:
        self._stem = stem
        self.complete = False
        self.path = path or self._proper_path()
        self._file = os.open(
            self.path, os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW
            | (0 if path else os.O_CREAT | os.O_EXCL), 0o666)
        self.users = 0
        self._last_line = b""
        try:
            if start:
                os.write(self._file,
                         f"{GAP}bytes={start} before this file\n".encode())
            lost = LOST_START.match(os.pread(self._file, LINE_BYTES, 0))
            self._heading_bytes = lost.end() if lost else 0
            self.start = self.end = int(lost[1]) if lost else 0
            while data := self.read(self.end, CHUNK_BYTES):
                self._follow(data)
            self._rename()
        except OSError:
            self.close()
            raise

    def _proper_path(self) -> Path:
        suffix = ".log" if self.complete else ".incomplete.log"
        return self._stem.with_name(self._stem.name + suffix)

    def _follow(self, data: bytes) -> None:
        self.end += len(data)
        text = self._last_line + data
        for match in FRAME.finditer(text):
            self.complete = not (match[1] or self.start)
        self._last_line = text.rpartition(b"\n")[2][:LINE_BYTES]

    def _rename(self) -> None:
        if self.path != self._proper_path():
            self.path = self.path.rename(self._proper_path())

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(
            self._file, size, offset - self.start + self._heading_bytes)

    def chunks(self, end: int) -> Iterator[tuple[int, bytes]]:
        """What it holds before that offset, with the offset of each piece."""
        for offset in range(self.start, end, CHUNK_BYTES):
            yield offset, self.read(offset, min(CHUNK_BYTES, end - offset))

    def merge(self, offset: int, data: bytes) -> bool:
        """Saves what is new. False if the rest is not what was saved."""
        known = min(self.end - offset, len(data))
        if self.read(offset, known) != data[:known]:
            return False
        data = data[known:]
        while data:
            written = os.write(self._file, data)
            self._follow(data[:written])
            self._rename()
            data = data[written:]
        return True

    def sync(self) -> None:
        os.fsync(self._file)

    def close(self) -> None:
        os.close(self._file)


class Archive:
    """`machine` and `run` must match MACHINE and RUN."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"{folder}: another collector is using it") from None
        except OSError as error:
            raise UsageError(f"{folder}: {error.strerror}") from None
        self._open: dict[tuple[str, str], Log] = {}
        # The newest file of each run: its number among them, and its stem.
        self._newest: dict[tuple[str, str], tuple[int, str]] = {}
        for match in filter(None, map(NAME.fullmatch, os.listdir(folder))):
            key = match["machine"], match["run"]
            self._newest[key] = max(self._newest.get(key, (0, "")),
                                    (int(match["copy"] or 1), match["stem"]))

    def _use(self, key: tuple[str, str], log: Log) -> Log:
        self._open[key] = log
        log.users += 1
        return log

    def resume(self, machine: str, run: str) -> Log | None:
        key = machine, run
        if key in self._open:
            return self._use(key, self._open[key])
        if key in self._newest:
            stem = self._folder / self._newest[key][1]
            for suffix in ".log", ".incomplete.log":
                if (path := stem.with_name(stem.name + suffix)).exists():
                    return self._use(key, Log(stem, path))
        return None

    def create(self, machine: str, run: str, start: int) -> Log:
        key = machine, run
        copy = self._newest.get(key, (0, ""))[0] + 1
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        stem = f"{machine}_{now}_{run}" + (f"-{copy}" if copy > 1 else "")
        log = Log(self._folder / stem, start=start)
        self._newest[key] = copy, stem
        return self._use(key, log)

    def release(self, machine: str, run: str, log: Log) -> None:
        log.users -= 1
        if not log.users:
            log.close()
            if self._open.get((machine, run)) is log:
                del self._open[machine, run]
