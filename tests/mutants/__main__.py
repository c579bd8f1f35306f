"""Plants each bug of the catalogue alone, and runs the test that must fail."""

import argparse
import os
import queue
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from plumblib.errors import DeadlineError, UsageError
from plumblib.log.ktap import Outcome
from support.guest import GuestError

from .mutant import CATALOGUE, Mutant
from .stages import Finding, Stage
from .tree import Edit, MutantError, Tree

ROOT = Path(__file__).resolve().parents[2]
MAX_WORKERS = 4
# None of these is a catch.
MISHAPS = (MutantError, GuestError, DeadlineError, UsageError,
           subprocess.TimeoutExpired)


class Trials:
    """Its methods may run side by side, as many as there are trees."""

    def __init__(self, mutants: Sequence[Mutant], trees: Sequence[Tree]
                 ) -> None:
        self.mutants = mutants
        self._idle: queue.SimpleQueue[Tree] = queue.SimpleQueue()
        for tree in trees:
            self._idle.put(tree)

    @contextmanager
    def _tree(self) -> Iterator[Tree]:
        tree = self._idle.get()
        try:
            yield tree
        finally:
            self._idle.put(tree)

    def _run(self, stage: Stage, tests: Sequence[str], *edits: Edit
             ) -> list[Finding]:
        with self._tree() as tree, tree.planted(*edits):
            return stage.run(tree, stage.build(tree), tests)

    def control(self, stage: Stage) -> str | None:
        """What is wrong with the stage's tests when no bug is planted."""
        tests = sorted({each.test for each in self.mutants
                        if stage in each.stages})
        try:
            findings = self._run(stage, tests)
        except MISHAPS as error:
            return str(error)
        for test in tests:
            own = [each for each in findings if each.test == test]
            if {each.outcome for each in own} != {Outcome.PASS}:
                return "\n".join([f"{test} does not pass", *(
                    each.words for each in own
                    if each.outcome is not Outcome.PASS)])
        return None

    def objection(self, mutant: Mutant, controls: dict[Stage, str | None]
                  ) -> str | None:
        for stage in mutant.stages:
            if controls[stage]:
                return f"{stage.name}, with no bug: {controls[stage]}"
            try:
                objection = mutant.objection(
                    self._run(stage, [mutant.test], mutant.edit))
            except MISHAPS as error:
                objection = str(error)
            if objection:
                return f"{stage.name}: {objection}"
        return None


def count_missed(mutants: Sequence[Mutant], trees: Sequence[Tree]) -> int:
    trials = Trials(mutants, trees)
    stages = list(dict.fromkeys(
        stage for each in mutants for stage in each.stages))
    width = max(len(each.name) for each in mutants)
    missed = 0
    print("  CONTROL the same tests, with no bug", flush=True)
    with ThreadPoolExecutor(len(trees)) as pool:
        controls = dict(zip(stages, pool.map(trials.control, stages)))
        for mutant, objection in zip(mutants, pool.map(
                lambda each: trials.objection(each, controls), mutants)):
            print(f"  {'MISSED' if objection else 'CAUGHT':7} "
                  f"{mutant.name:{width}} {mutant.test}", flush=True)
            if objection:
                missed += 1
                print(textwrap.indent(objection.rstrip(), " " * 10))
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(prog="mutants", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--third-party", type=Path, required=True)
    parser.add_argument("globs", nargs="+", metavar="GLOB",
                        help="of names, such as 'tlb.*'")
    arguments = parser.parse_args()
    for glob in arguments.globs:
        if not any(fnmatchcase(name, glob) for name in CATALOGUE):
            parser.error(f"no mutant matches {glob!r}")
    mutants = [each for name, each in CATALOGUE.items()
               if any(fnmatchcase(name, glob) for glob in arguments.globs)]

    start = time.monotonic()
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS, len(mutants))
    with tempfile.TemporaryDirectory(prefix="plumb-mutants-") as folder:
        missed = count_missed(mutants, [
            Tree(ROOT, arguments.build, arguments.third_party,
                 Path(folder, str(index))) for index in range(workers)])
    print(f"{len(mutants) - missed} caught, {missed} missed, "
          f"in {time.monotonic() - start:.0f} s")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
