"""Prints, as C, the names of vendors and classes in a pci.ids."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

MOST_LETTERS = 32
VENDOR = re.compile(r"^([0-9a-f]{4})  (.+)", re.MULTILINE)
CLASS = re.compile(r"^(C |\t)([0-9a-f]{2})  (.+)", re.MULTILINE)
# These would double the size of the table, and say nothing.
LEGAL_FORM = re.compile(
    r"[ ,]+(inc|corp|corporation|co|ltd|limited|gmbh|llc|ag|ab|s\.?a|company|"
    r"incorporated|technolog(y|ies)|semiconductors?|electronics)\b.*",
    re.IGNORECASE)


def vendors(text: str) -> Iterator[tuple[str, str]]:
    for key, name in VENDOR.findall(text):
        short = re.search(r"\[([^]]+)\]$", name)
        yield key, short[1] if short else LEGAL_FORM.sub("", name)


def classes(text: str) -> Iterator[tuple[str, str]]:
    base = ""
    for mark, key, name in CLASS.findall(text):
        base = key if mark == "C " else base
        yield base + ("--" if mark == "C " else key), name


def print_table(variable: str, names: Iterable[tuple[str, str]]) -> None:
    print(f"const char {variable}[] =")
    for key, name in names:
        letters = re.sub(r"[^ -~]|\?", "", name)[:MOST_LETTERS].rstrip()
        print("   ", json.dumps(f"\n{key}{letters}"))
    print("    ;")


def main(path: str) -> None:
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    print('#include "drivers/pci/names.h"')
    print_table("pci_vendor_lines", vendors(text))
    print_table("pci_class_lines", classes(text))


if __name__ == "__main__":
    main(sys.argv[1])
