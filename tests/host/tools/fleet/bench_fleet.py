"""Usage: bench_fleet.py LOG. Times plumb fleet on 1,000 noisy copies of it."""

import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PLUMB = Path(__file__).resolve().parents[4] / "tools/plumb"
LOGS = 1000


def resident_kib(pid):
    """With its children. Pages that they share count for each."""
    return sum(map(int, subprocess.run(
        ["ps", "-o", "rss=", "-p", str(pid), "--ppid", str(pid)],
        capture_output=True).stdout.split()))


def main():
    log, peak = Path(sys.argv[1]).read_text(errors="replace"), 0
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{number}.log" for number in range(LOGS)]
        for name in names:
            Path(folder, name).write_text(re.sub(
                r"(?<==)\d+\.\d{3}\b", lambda each:
                f"{float(each[0]) * random.gauss(1, 0.03):.3f}", log))
        start = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, PLUMB, "fleet", "-o", "f.html", *names],
            cwd=folder)
        while process.poll() is None:
            peak = max(peak, resident_kib(process.pid))
            time.sleep(0.5)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{time.monotonic() - start:.1f} s, "
              f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU time, "
              f"{peak >> 10} MiB;", re.search(
                  r"\d+ machines[^<]*", Path(folder, "f.html").read_text())[0])


if __name__ == "__main__":
    main()
