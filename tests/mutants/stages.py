"""The places where a test can run: a host program, pytest, or QEMU."""

import os
import re
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plumblib.log import ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm import mlx5
from plumblib.vm.machine import ARCHES, WINDOW_GRANT
from run_tests import fixed_addresses
from support.lab import Lab

from .tree import MutantError, Tree

DEADLINE_SECONDS = 300
TIMED_OUT = 124


@dataclass(frozen=True)
class Finding:
    """One run of one test. Most run once in each paging format."""

    test: str
    outcome: Outcome
    words: str


@dataclass(frozen=True)
class Stage(ABC):
    name: str

    @abstractmethod
    def has(self, root: Path, test: str) -> bool:
        """Whether the sources declare that test."""

    @abstractmethod
    def build(self, tree: Tree) -> Path:
        """Makes what run() needs."""

    @abstractmethod
    def run(self, tree: Tree, built: Path, tests: Sequence[str]
            ) -> list[Finding]:
        """Runs at least those tests, or as far as one of them fails."""


def cmocka_findings(lines: Iterable[str]) -> Iterator[Finding]:
    """A case that the output ends in has failed: a sanitizer stopped it."""
    outcomes = {"OK": Outcome.PASS, "FAILED": Outcome.FAIL,
                "SKIPPED": Outcome.SKIP}
    case, words = "", ""
    for line in lines:
        match = re.search(r"\[ *([A-Z]+) *\] (\w+)$", line)
        if match and match[1] == "RUN":
            case, words = match[2], ""
        elif match and match[1] in outcomes and match[2] == case:
            yield Finding(case, outcomes[match[1]], words)
            case = ""
        else:
            words += line
    if case:
        yield Finding(case, Outcome.FAIL, words)


def with_assertion(tree: Tree, line: str) -> str:
    """cmocka gives two numbers and a place, so this adds what stands there."""
    match = re.search(r"(tests/host/\S+):(\d+): error: Failure!", line)
    if not match:
        return line
    source = (tree.folder / match[1]).read_text().splitlines()
    return f"{line.rstrip()} {source[int(match[2]) - 1].strip()}\n"


@dataclass(frozen=True)
class HostProgram(Stage):
    """Named as in the build folder: asan/test_X or tsan/test_X."""

    def has(self, root: Path, test: str) -> bool:
        sources = root.glob(f"tests/host/**/{Path(self.name).name}.c")
        return any(re.search(rf"^\w*CASE\({test}\)", each.read_text(), re.M)
                   for each in sources)

    def build(self, tree: Tree) -> Path:
        sanitizer, program = self.name.split("/")
        return tree.build(f"host/{sanitizer}", program)

    def run(self, tree: Tree, built: Path, tests: Sequence[str]
            ) -> list[Finding]:
        findings = []
        with subprocess.Popen(
                ["timeout", "--foreground", str(DEADLINE_SECONDS),
                 *fixed_addresses(), str(built)],
                env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "STDOUT",
                     "TSAN_OPTIONS": "halt_on_error=1"},
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT, errors="replace") as process:
            lines = (with_assertion(tree, each)
                     for each in process.stdout or ())
            for finding in cmocka_findings(lines):
                findings.append(finding)
                if finding.test in tests and finding.outcome is Outcome.FAIL:
                    process.terminate()
                    break
        if process.returncode == TIMED_OUT:
            raise MutantError(f"{self.name} ran for {DEADLINE_SECONDS} s")
        return findings


@dataclass(frozen=True)
class Pytest(Stage):
    """One architecture's cases in a file, which read only those targets."""

    arch: str
    file: str
    targets: tuple[str, ...]

    def has(self, root: Path, test: str) -> bool:
        return f"\ndef {test}(" in (root / self.file).read_text()

    def build(self, tree: Tree) -> Path:
        for target in self.targets:
            tree.build(self.arch, target)
        return tree.build_folder

    def run(self, tree: Tree, built: Path, tests: Sequence[str]
            ) -> list[Finding]:
        return [self._run_one(tree, test) for test in tests]

    def _run_one(self, tree: Tree, test: str) -> Finding:
        result = subprocess.run(
            [sys.executable, "-m", "pytest", "-vv", "--tb=short",
             "--exitfirst", f"{self.file}::{test}", "-k", self.arch],
            cwd=tree.folder,
            env={**os.environ, "PLUMB_BUILD": str(tree.build_folder),
                 "PYTHONPATH": ""},
            stdin=subprocess.DEVNULL, capture_output=True, text=True,
            timeout=DEADLINE_SECONDS)
        if result.returncode not in (0, 1):
            raise MutantError(f"pytest broke:\n{result.stdout}{result.stderr}")
        outcome = Outcome.FAIL if result.returncode else Outcome.PASS
        # Only the error: a traceback quotes the words that it might have said.
        return Finding(test, outcome, "\n".join(
            re.findall("^E +(.*)", result.stdout, re.MULTILINE)))


def image_findings(report: ktap.Report, tests: Sequence[str]) -> list[Finding]:
    if report.defect:
        raise MutantError(report.defect)
    return [Finding(test, each.outcome, "\n".join(each.notes))
            for test in tests for each in report.results
            if f"{each.name}.".startswith(f"{test}.")]


@dataclass(frozen=True)
class Image(Stage):
    """The image's own tests, on four CPUs and with a window."""

    arch: str

    def has(self, root: Path, test: str) -> bool:
        declaration = re.compile(rf'^TEST\(\w+, "{re.escape(test)}"', re.M)
        return any(declaration.search(each.read_text())
                   for each in root.glob("tests/suites/**/*.c"))

    def build(self, tree: Tree) -> Path:
        return tree.build(self.arch, "plumb.efi")

    def boot(self, lab: Lab, *options: str) -> ktap.Report:
        return lab.run(WINDOW_GRANT, *options, nvme=False)

    def run(self, tree: Tree, built: Path, tests: Sequence[str]
            ) -> list[Finding]:
        with (tempfile.TemporaryDirectory(prefix="plumb-") as folder,
              closing(Lab(self.arch, tree.build_folder, Path(folder))) as lab):
            return image_findings(
                self.boot(lab, f"--run={','.join(tests)}", "--seed=1"), tests)


@dataclass(frozen=True)
class ImageWithIommu(Image):
    """With an edu device behind QEMU's VT-d or SMMUv3."""

    def boot(self, lab: Lab, *options: str) -> ktap.Report:
        edu = ("-device", "edu,addr=4")
        units: dict[str, dict[str, Any]] = {
            "x86_64": {"extra_arguments": (
                "-device", "intel-iommu,aw-bits=48", *edu)},
            "aarch64": {"board_options": ("iommu=smmuv3",),
                        "extra_arguments": edu}}
        return lab.run(
            "--takeover", "--device=00:04.0", *options, cpu_count=1,
            memory_mib=1024, window=None, nvme=False, **units[self.arch])


@dataclass(frozen=True)
class ImageWithMlx5(Image):
    """Under `plumb run --mlx5`, whose verdict includes the model's."""

    def run(self, tree: Tree, built: Path, tests: Sequence[str]
            ) -> list[Finding]:
        plugin = tree.build_folder / mlx5.PLUGIN
        plugin.unlink(missing_ok=True)
        plugin.symlink_to(mlx5.find_plugin(tree.original_build))
        return [self._run_one(tree, test) for test in tests]

    def _run_one(self, tree: Tree, test: str) -> Finding:
        result = subprocess.run(
            [sys.executable, str(tree.folder / "tools/plumb"), "run", "--raw",
             f"--images={tree.build_folder}", f"--arch={self.arch}",
             "--mlx5=combining", "--", f"--run={test}"],
            stdin=subprocess.DEVNULL, capture_output=True,
            timeout=2 * DEADLINE_SECONDS)
        words = (result.stdout + result.stderr).decode(errors="replace")
        if result.returncode not in (Verdict.PASSED, Verdict.FAILED):
            raise MutantError(f"no verdict:\n{words}")
        outcome = (Outcome.FAIL if result.returncode
                   else ktap.parse(result.stdout).result(test).outcome)
        return Finding(test, outcome, words)


def stages_of(arch: str) -> list[Stage]:
    def objects(*sources: str) -> tuple[str, ...]:
        return tuple(f"obj/{each}.o" for each in sources)

    return [
        Image(arch, arch),
        ImageWithIommu(f"{arch}/iommu", arch),
        ImageWithMlx5(f"{arch}/mlx5", arch),
        Pytest(f"{arch}/stores", arch,
               "tests/host/arch/test_store_sequences.py",
               objects(f"arch/{arch}/store")),
        Pytest(f"{arch}/barriers", arch, "tests/host/arch/test_barriers.py",
               objects(f"arch/{arch}/mmu", "drivers/nvme/queue", "mm/dma",
                       "mm/lookup")),
        Pytest(f"{arch}/gdb", arch, "tests/qemu/test_invalidation.py",
               ("plumb.efi",))]


STAGES = {stage.name: stage for arch in ARCHES for stage in stages_of(arch)}


def stage_named(name: str) -> Stage:
    if re.fullmatch(r"[at]san/test_\w+", name):
        return HostProgram(name)
    if name not in STAGES:
        raise MutantError(f"there is no stage {name!r}")
    return STAGES[name]
