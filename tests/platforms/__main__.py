"""Runs the images on each platform in turn, and ends with a table."""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from plumblib.errors import DeadlineError, UsageError
from plumblib.images import find_image
from plumblib.log import ktap
from plumblib.log.logfile import clean
from plumblib.vm.known import KNOWN_FAULTS
from plumblib.vm.qemu import Qemu

from .catalogue import CATALOGUE, Fault, Platform
from .machines import Boot

RUN_SECONDS = 1200
MISHAPS = (OSError, UsageError, subprocess.SubprocessError)


@dataclass
class Row:
    platform: Platform
    objections: list[str]
    versions: str = ""
    counts: str = ""
    cpu_seconds: float = 0


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def faults_of(platform: Platform, cache: Path) -> list[Fault]:
    emulator = platform.host.qemu_version(cache)
    return [*platform.faults, *(
        Fault(each.test, f"QEMU {emulator}: {each.description}")
        for each in KNOWN_FAULTS
        if (each.version, each.arch) == (emulator, platform.host.arch))]


def record(command: Sequence[str], path: Path) -> bytes:
    """Saves the log as it comes, up to its end line or why there is none."""
    with Qemu(command) as machine, path.open("wb", buffering=0) as log:
        try:
            for line in machine.lines(RUN_SECONDS):
                log.write(line)
                if ktap.END.fullmatch(clean(line)):
                    return path.read_bytes()
            why = "the machine ended"
        except DeadlineError as error:
            why = str(error)
        machine.stop()
        log.write(f"\n{why}\n{machine.messages()}\n".encode())
    return path.read_bytes()


def run(platform: Platform, build: Path, cache: Path, log_path: Path) -> Row:
    host = platform.host
    versions = ", ".join(map(" ".join, host.versions(cache).items()))
    faults = faults_of(platform, cache)
    options = ["--finish=poweroff", *platform.options,
               *(f"--known={each.tests}" for each in faults)]
    print(f"  RUN     {platform.name}", flush=True)
    start = cpu_seconds()
    with tempfile.TemporaryDirectory(prefix="plumb-platform-") as folder:
        log = record(host.command(Boot(
            find_image(build, host.arch).resolve(), options, cache,
            Path(folder))), log_path)
    report = ktap.parse(log)
    for fault in faults:
        if any(map(fault.covers, report.names(ktap.Outcome.KNOWN))):
            print(f"  KNOWN   {fault.tests}: {fault.description}")
    text = "\n".join(map(clean, log.splitlines()))
    return Row(platform, platform.objections(report, text), versions,
               report.end.summary.partition(" ")[2] if report.end else "",
               cpu_seconds() - start)


def print_table(rows: Sequence[Row]) -> None:
    table = [("Platform", "Result", "Tests", "CPU", "Versions", "Shows"), *(
        (row.platform.name, "FAILED" if row.objections else "ok", row.counts,
         f"{row.cpu_seconds:.0f} s", row.versions, "" if row.objections
         else "; ".join(each.words for each in row.platform.claims))
        for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    print()
    for cells in table:
        print("  ".join(map(str.ljust, cells, widths)).rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(prog="platforms", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--third-party", type=Path, required=True)
    parser.add_argument("globs", nargs="+", metavar="GLOB",
                        help="of names, such as 'bochs.*'")
    arguments = parser.parse_args()
    for glob in arguments.globs:
        if not any(fnmatchcase(each.name, glob) for each in CATALOGUE):
            parser.error(f"no platform matches {glob!r}; there are "
                         + ", ".join(each.name for each in CATALOGUE))

    logs = arguments.build / "platforms"
    logs.mkdir(parents=True, exist_ok=True)
    rows = []
    for platform in CATALOGUE:
        if not any(fnmatchcase(platform.name, x) for x in arguments.globs):
            continue
        log = logs / f"{platform.name}.log"
        log.unlink(missing_ok=True)
        try:
            rows.append(run(platform, arguments.build,
                            arguments.third_party / "platforms", log))
        except MISHAPS as error:
            rows.append(Row(platform, [str(error)]))
        for objection in rows[-1].objections:
            print(f"  FAILED  {platform.name}: {objection}", flush=True)
    print(f"  LOGS    {logs}")
    print_table(rows)
    return 1 if any(row.objections for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
