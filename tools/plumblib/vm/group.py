"""Ends a process together with all that it started."""

import os
import signal
import subprocess
import time
from contextlib import suppress

POLL_SECONDS = 0.01
# Reading ends when this program does, even if it was killed outright.
KEEPER = 'read -r _; kill -s KILL -- "-$0"'


class Group:
    """The process group that `leader` was started in."""

    def __init__(self, leader: subprocess.Popen[bytes]) -> None:
        self._leader = leader
        # A signal to this program's own group no longer reaches the machine.
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", KEEPER, str(leader.pid)], stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            start_new_session=True)

    def _signal(self, number: int) -> bool:
        """Whether any process was left to get it."""
        self._leader.poll()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader.pid, number)
            return True
        return False

    def end(self, seconds: float) -> None:
        """Kills whatever still runs that long after SIGTERM."""
        if self._keeper.returncode is not None:
            return
        deadline = time.monotonic() + seconds
        try:
            self._signal(signal.SIGTERM)
            while self._signal(0) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
        finally:
            self._signal(signal.SIGKILL)
            self._keeper.kill()
            self._keeper.communicate()
