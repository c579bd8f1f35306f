"""A private copy of the sources, in which to plant bugs and build."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SOURCE_FOLDERS = ("arch", "boot", "drivers", "linker", "mm", "tests", "tools")
SOURCE_FILES = ("Makefile", "pyproject.toml")
OWN_FILE = re.compile(rf"(?<= )(?:{'|'.join(SOURCE_FOLDERS)})/\S+")
BUILD_DEADLINE_SECONDS = 900


class MutantError(Exception):
    """A bug could not be planted, built or tried, so nothing was shown."""


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str

    def applied_to(self, text: str) -> str:
        if (count := text.count(self.old)) != 1:
            raise MutantError(
                f"{self.file} has {self.old!r} {count} times, not once")
        return text.replace(self.old, self.new)


def files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)


class Tree:
    """It starts from the objects in `build`, so make compiles only what a
    bug touches. Those objects are never written."""

    def __init__(self, root: Path, build: Path, third_party: Path,
                 folder: Path) -> None:
        self.folder = folder
        self.build_folder = folder / "build"
        self.original_build = build.resolve()
        self._third_party = third_party.resolve()
        self._variants: set[str] = set()
        self._seeded_times: dict[Path, int] = {}
        for name in SOURCE_FOLDERS:
            shutil.copytree(root / name, folder / name,
                            ignore=shutil.ignore_patterns("__pycache__"))
        for name in SOURCE_FILES:
            shutil.copy2(root / name, folder)

    def _seed(self, name: Path) -> None:
        source, copy = self.original_build / name, self.build_folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if name.suffix == ".d":
            # It names the build's folders as they were spelt for that make.
            needs = " ".join(OWN_FILE.findall(source.read_text()))
            copy.write_text(f"build/{name.with_suffix('.o')}: {needs}\n")
        else:
            shutil.copy2(source, copy)
        self._seeded_times[copy] = copy.stat().st_mtime_ns

    def _forget_builds(self) -> None:
        for file in files_in(self.build_folder):
            if file not in self._seeded_times:
                file.unlink()
            elif file.stat().st_mtime_ns != self._seeded_times[file]:
                self._seed(file.relative_to(self.build_folder))

    @contextmanager
    def planted(self, *edits: Edit) -> Iterator[None]:
        """The edits, and all that is built from them, last for the block."""
        files = {self.folder / each.file for each in edits}
        originals = [(each, each.read_text(), each.stat()) for each in files]
        try:
            for edit in edits:
                file = self.folder / edit.file
                file.write_text(edit.applied_to(file.read_text()))
            yield
        finally:
            for file, text, status in originals:
                file.write_text(text)
                os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
            self._forget_builds()

    def build(self, variant: str, target: str, *variables: str) -> Path:
        """Makes a file such as plumb.efi in x86_64, or test_X in host/asan."""
        if variant not in self._variants:
            self._variants.add(variant)
            for file in files_in(self.original_build / variant):
                # Programs are large, and are linked again anyway.
                if not os.access(file, os.X_OK):
                    self._seed(file.relative_to(self.original_build))

        # An outer make's job server and variables are not this one's.
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(("MAKE", "MFLAGS"))}
        # The flags hold the tree's path, which must not count as a change.
        result = subprocess.run(
            ["make", "-j1", f"--old-file=build/{variant}/flags", "BUILD=build",
             f"THIRD_PARTY={self._third_party}", *variables,
             f"build/{variant}/{target}"],
            cwd=self.folder, env=environment, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, timeout=BUILD_DEADLINE_SECONDS)
        if result.returncode != 0:
            raise MutantError(f"{target} does not build:\n{result.stderr}")
        return self.build_folder / variant / target
