"""Plants a bug in a copy of the sources, to show that a check catches it."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

SOURCE_FOLDERS = ("arch", "boot", "drivers", "linker", "mm", "tests", "tools")
BUILD_DEADLINE_SECONDS = 900


class MutantError(Exception):
    """The bug could not be planted or built, so nothing has been shown."""


class Mutant:
    """A private copy of the tree. Builds in it are incremental, so one copy
    serves many bugs cheaply. `without` is the Makefile's WITHOUT."""

    def __init__(self, root: Path, third_party: Path, folder: Path,
                 without: Sequence[str] = ()) -> None:
        self.folder = folder
        self.build_folder = folder / "build"
        self._variables = ["BUILD=build",
                           f"THIRD_PARTY={third_party.resolve()}",
                           f"WITHOUT={' '.join(without)}"]
        for name in SOURCE_FOLDERS:
            shutil.copytree(root / name, folder / name,
                            ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(root / "Makefile", folder)

    @contextmanager
    def planted(self, path: str, old: str, new: str) -> Iterator[None]:
        """Replaces the one occurrence of `old`, for the block's duration."""
        source = self.folder / path
        original = source.read_text()
        if (count := original.count(old)) != 1:
            raise MutantError(f"{path} has {old!r} {count} times, not once")
        source.write_text(original.replace(old, new))
        try:
            yield
        finally:
            source.write_text(original)

    def build(self, target: str) -> Path:
        """Makes a file of the build folder, such as x86_64/plumb.efi."""
        # An outer make's job server and variables are not this one's.
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(("MAKE", "MFLAGS"))}
        result = subprocess.run(
            ["make", "-j1", *self._variables, f"build/{target}"],
            cwd=self.folder, env=environment, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, timeout=BUILD_DEADLINE_SECONDS)
        if result.returncode != 0:
            raise MutantError(f"{target} does not build:\n{result.stderr}")
        return self.build_folder / target
