"""Boots Plumb on a machine with each fault of the catalogue, one by one."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from plumblib.errors import UsageError
from plumblib.log.ktap import Report, Verdict, list_names

from .emulator import faulty_qemu
from .fault import CATALOGUE, Fault, FaultError, Finding, Grade
from .machines import Bench, Boot

LEAST_PERCENT = 95
MOST_NAMES = 3
HEADINGS = {Grade.FAILURE: "FAILED", Grade.WARNING: "WARNED"}


def run_control(bench: Bench, arch: str, kind: str) -> Report:
    name = f"control.{arch}.{kind}"
    boot = bench.boot(name, arch, kind)
    if boot.report.verdict is not Verdict.PASSED:
        raise FaultError(f"with no fault, Plumb does not pass: {boot.ending}; "
                         f"see {bench.logs / name}.log")
    print(f"  CONTROL {arch} {kind}: {boot.ending}", flush=True)
    return boot.report


def judge(fault: Fault, boot: Boot, control: Report) -> Finding | str:
    """What found the fault, or else why it counts as missed."""
    if not boot.provoked:
        return f"nothing provoked it ({boot.ending})"
    starved = [each.name for each in boot.report.results
               if "ran at once" in each.reason]
    return fault.finding(boot.report, control) or (
        f"no test named it ({boot.ending})" + (
            f"; the host was too busy for {list_names(starved, MOST_NAMES)}"
            if starved else ""))


def list_missed(faults: Sequence[Fault], bench: Bench) -> list[Fault]:
    controls = {machine: run_control(bench, *machine) for machine in
                dict.fromkeys((each.arch, each.machine) for each in faults)}
    width = max(len(each.name) for each in faults)
    missed = []
    for fault in faults:
        control = controls[fault.arch, fault.machine]
        own = replace(bench, options=[*fault.options, *bench.options])
        outcome = judge(fault, own.boot(
            fault.name, fault.arch, fault.machine, fault.soak_seconds,
            lambda report: fault.finding(report, control)), control)
        if isinstance(outcome, Finding):
            heading = HEADINGS[outcome.grade]
            words = f"{outcome.test}: {outcome.cause}"
        else:
            heading, words = "MISSED", outcome
            missed.append(fault)
        print(f"  {heading:7} {fault.name:{width}} "
              f"{'blind' if fault.blind else '':5} {words}", flush=True)
    return missed


def score(faults: Sequence[Fault], missed: Sequence[Fault]) -> int:
    """Prints the score, and gives the exit status."""
    found = len(faults) - len(missed)
    blind = [each for each in faults if each.blind]
    print(f"{found} of {len(faults)} found ({100 * found // len(faults)}%), "
          f"and {sum(each not in missed for each in blind)} of the "
          f"{len(blind)} that were written blind")
    for fault in missed:
        print(f"missed {fault.name}: {fault.what}")
    return 0 if 100 * found >= LEAST_PERCENT * len(faults) else 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="faults", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--third-party", type=Path, required=True)
    parser.add_argument("--faults", nargs="+", metavar="GLOB", default=["*"],
                        help="of names, such as 'bar.*'")
    parser.add_argument("options", nargs="*", help="for the image, after --")
    arguments = parser.parse_args()
    for glob in arguments.faults:
        if not any(fnmatchcase(each.name, glob) for each in CATALOGUE):
            parser.error(f"no fault matches {glob!r}")
    faults = [each for each in CATALOGUE if any(
        fnmatchcase(each.name, glob) for glob in arguments.faults)]

    bench = Bench(arguments.build, arguments.build / "faults",
                  arguments.options)
    try:
        with faulty_qemu(CATALOGUE,
                         arguments.third_party.resolve() / "qemu") as programs:
            os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
            return score(faults, list_missed(faults, bench))
    except (FaultError, UsageError, OSError,
            subprocess.TimeoutExpired) as error:
        print(f"faults: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
