"""Turns the table in docs/options.md into the UEFI shell's help file.

Usage: shell_help.py OPTIONS.md plumb.man
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

COLUMNS = 78
HEAD = [
    '.TH plumb 0 "Tests the path from a store instruction to a PCIe device."',
    ".SH NAME",
    "Tests the path from a store instruction to a PCIe device.",
    ".SH SYNOPSIS",
    "plumb [OPTION]...",
    ".SH OPTIONS",
]


def plain(markdown: str) -> str:
    text = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", markdown)
    return re.sub(r"`|\*\*|\\(?=\|)", "", text)


def options(page: str) -> Iterator[str]:
    table = re.search(r"^\| Option \| Meaning \|\n.*\n((?:\|.*\n)+)", page,
                      re.MULTILINE)
    if not table:
        sys.exit("shell_help: the page has no table of options")
    for row in table[1].splitlines():
        names, meaning = plain(row).strip("| ").split(" | ")
        yield f"  {names}"
        yield from textwrap.wrap(
            meaning, COLUMNS, initial_indent=" " * 6,
            subsequent_indent=" " * 6, break_on_hyphens=False)


def main(source: str, destination: str) -> None:
    lines = [*HEAD, *options(Path(source).read_text(encoding="utf-8")), ""]
    Path(destination).write_bytes(
        ("\ufeff" + "\r\n".join(lines)).encode("utf-16-le"))


if __name__ == "__main__":
    main(*sys.argv[1:])
