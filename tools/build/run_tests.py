"""Runs the cmocka programs and pytest, and prints one line of totals."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

WORKERS = 2
# More than the cores, as every boot spends time waiting.
PYTEST_WORKERS = 4
PROGRAM_DEADLINE_SECONDS = 300
PYTEST_DEADLINE_SECONDS = 3600

PLAN = re.compile(r"^1\.\.(\d+)$", re.MULTILINE)
RESULT = re.compile(r"^(ok|not ok) \d+ (# SKIP)?", re.MULTILINE)


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed,
                     self.skipped + other.skipped)


def count_cmocka(output: str, status: int | None) -> Tally:
    """Cases that never reported have failed, as has an unexplained exit."""
    tally = Tally()
    results = RESULT.findall(output)
    for word, skip in results:
        if skip:
            tally.skipped += 1
        elif word == "ok":
            tally.passed += 1
        else:
            tally.failed += 1
    tally.failed += max(0, sum(map(int, PLAN.findall(output))) - len(results))
    # Leaks and races are reported after the last case, by the status alone.
    if not tally.failed and (status != 0 or not results):
        tally.failed = 1
    return tally


def count_junit(report: Path, status: int | None) -> Tally:
    tally = Tally()
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                tally.failed += 1
            elif "skipped" in tags:
                tally.skipped += 1
            else:
                tally.passed += 1
    if not tally.failed and status != 0:
        tally.failed = 1
    return tally


def fixed_addresses() -> list[str]:
    """gcc 12's sanitizers crash under newer kernels' wider randomisation."""
    prefix = ["setarch", "--addr-no-randomize"]
    allowed = shutil.which(prefix[0]) and subprocess.run(
        [*prefix, "true"], capture_output=True, timeout=10).returncode == 0
    return prefix if allowed else []


def run_cmocka(prefix: list[str], program: str) -> Tally:
    environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ,
                   "CMOCKA_MESSAGE_OUTPUT": "TAP"}
    try:
        process = subprocess.run(
            [*prefix, program], env=environment, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            timeout=PROGRAM_DEADLINE_SECONDS)
        raw, status = process.stdout, process.returncode
        ending = f"exit status {status}"
    except subprocess.TimeoutExpired as error:
        raw, status = error.output or b"", None
        ending = f"stopped after {PROGRAM_DEADLINE_SECONDS} s"

    output = raw.decode(errors="replace")
    tally = count_cmocka(output, status)
    if tally.failed:
        text = f"{output}\n  FAIL    {program} ({ending})\n"
    else:
        text = f"  PASS    {program} ({tally.passed} cases)\n"
    print(text, end="", flush=True)
    return tally


def run_pytest(build: Path, third_party: Path) -> Tally:
    report = build / "pytest.xml"
    report.unlink(missing_ok=True)
    print("  PYTEST", flush=True)
    # An interrupt, unlike a kill, lets the fixtures end their QEMUs.
    status = subprocess.run(
        ["timeout", "--foreground", "--signal=INT", "--kill-after=30",
         str(PYTEST_DEADLINE_SECONDS), sys.executable, "-m", "pytest", "-qq",
         f"--numprocesses={PYTEST_WORKERS}", f"--junitxml={report}",
         # A file's tests share boots, so they stay with one worker.
         "--dist=loadfile"],
        env={**os.environ, "PLUMB_BUILD": str(build.resolve()),
             "PLUMB_THIRD_PARTY": str(third_party.resolve())}).returncode
    if status != 0:
        print(f"  FAIL    pytest (exit status {status})")
    return count_junit(report, status)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--third-party", type=Path, required=True)
    parser.add_argument("--broken", choices=["build", "lint"],
                        help="an earlier step that counts as one failure")
    parser.add_argument("programs", nargs="*")
    arguments = parser.parse_args()

    total = Tally()
    # After a failed build the programs may be stale.
    if arguments.broken != "build":
        prefix = fixed_addresses()
        with ThreadPoolExecutor(WORKERS) as pool:
            total = sum(pool.map(lambda program: run_cmocka(prefix, program),
                                 arguments.programs), total)
        total += run_pytest(arguments.build, arguments.third_party)
    if arguments.broken:
        print(f"  FAIL    {arguments.broken} (see above)")
        total.failed += 1
    print(f"{total.passed} passed, {total.failed} failed, "
          f"{total.skipped} skipped")
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main())
