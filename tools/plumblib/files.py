"""Writes the host command's files, so that none of the user's is lost."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` only if the
    block succeeds. A device or a pipe is written directly."""
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".plumb-", dir=target.parent
                                     ) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


def set_aside(path: Path) -> None:
    """Keeps a file that holds anything as NAME.1, or the next free number."""
    if path.is_file() and path.stat().st_size:
        names = (Path(f"{path}.{number}") for number in itertools.count(1))
        path.rename(next(itertools.filterfalse(os.path.lexists, names)))
