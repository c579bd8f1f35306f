"""Writes the faults into an unpacked copy of QEMU's source."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .fault import Fault, FaultError

HERE = Path(__file__).parent
# Our own files, by their places in QEMU's tree.
ADDED = {"include/plumb-switch.inc": HERE / "added/switch.inc",
         "hw/misc/bar.inc": HERE / "added/bar.inc"}


@dataclass(frozen=True)
class Site:
    file: str
    # Each is searched for from the one before. Code goes before the last.
    texts: Sequence[str]

    def offset(self, source: str) -> int:
        at = 0
        for text in self.texts:
            if (at := source.find(text, at)) < 0:
                raise FaultError(f"{self.file} no longer has {text!r}: "
                                 "update tests/faults/sites.toml")
        return at


SITES = {name: Site(file, texts) for file, sites in
         tomllib.loads((HERE / "sites.toml").read_text()).items()
         for name, texts in sites.items()}

TRAPPED_BAR = [
    (SITES["ivshmem-top"], '#include "bar.inc"'),
    (SITES["ivshmem-bar"],
     "s->ivshmem_bar2 = trapped_bar(OBJECT(s), s->ivshmem_bar2);")]


def insertions(faults: Iterable[Fault]) -> Iterator[tuple[Site, str]]:
    for fault in faults:
        for site, code in fault.edits.items():
            if site not in SITES:
                raise FaultError(f"{fault.name}: sites.toml has no {site}")
            yield SITES[site], code.replace(
                "FAULT(", f'FAULT("{fault.name}", ')


def edited(source: str, edits: Iterable[tuple[Site, str]]) -> str:
    """Every site is looked for in the source as it was."""
    pieces, done = ['#include "plumb-switch.inc"\n'], 0
    for at, code in sorted(((site.offset(source), code)
                            for site, code in edits), key=lambda e: e[0]):
        pieces += [source[done:at], f"\n{code}\n"]
        done = at
    return "".join([*pieces, source[done:]])


def update(path: Path, text: str) -> None:
    """Leaves an unchanged file's time alone, so that nothing is rebuilt."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def plant(faults: Iterable[Fault], tree: Path, originals: Path) -> None:
    """`originals` keeps each file as it was before its first edit."""
    edits = defaultdict[str, list[tuple[Site, str]]](list)
    for site, code in (*TRAPPED_BAR, *insertions(faults)):
        edits[site.file].append((site, code))
    for file, ours in ADDED.items():
        update(originals / file, ours.read_text())
    for file in edits:
        if not (originals / file).exists():
            update(originals / file, (tree / file).read_text())
    for original in filter(Path.is_file, originals.rglob("*")):
        file, text = str(original.relative_to(originals)), original.read_text()
        update(tree / file, edited(text, edits[file]) if edits[file] else text)
