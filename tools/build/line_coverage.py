"""Prints how many lines of each folder were run, and fails if too few."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# For each source file and line with code: whether it ran.
Lines = dict[Path, dict[int, bool]]


def read_lines(gcov: str, objects: list[str]) -> Lines:
    """An object that no program links has no counts, so none of it ran."""
    process = subprocess.run([gcov, "--json-format", "--stdout", *objects],
                             capture_output=True, text=True)
    if process.returncode != 0:
        sys.exit(f"{gcov} failed with status {process.returncode}:\n"
                 f"{process.stderr}")
    lines: Lines = defaultdict(dict)
    for document in process.stdout.splitlines():
        for file in json.loads(document)["files"]:
            known = lines[Path(os.path.normpath(file["file"]))]
            # A header's lines come once for each object that has them.
            for line in file["lines"]:
                number = line["line_number"]
                known[number] = known.get(number, False) or line["count"] > 0
    return lines


def within(lines: Lines, folder: Path) -> Lines:
    return {path: lines[path] for path in sorted(lines)
            if path.is_relative_to(folder) and lines[path]}


def print_row(name: str, lines: Lines) -> float:
    """Gives the percentage, rounded down. A folder without code has 0."""
    total = sum(len(file) for file in lines.values())
    run = sum(sum(file.values()) for file in lines.values())
    percent = 1000 * run // max(total, 1) / 10
    print(f"{name:<20}{len(lines):>6}{total:>7}{run:>7}{percent:>7.1f}%")
    return percent


def describe_missed(lines: Lines) -> str:
    missed = {path: [str(number) for number in sorted(file)
                     if not file[number]] for path, file in lines.items()}
    return "".join(f"{path}: {' '.join(numbers)}\n"
                   for path, numbers in missed.items() if numbers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gcov", default="gcov")
    parser.add_argument("--least", type=float, required=True, help="percent")
    parser.add_argument("--missed", type=Path, required=True,
                        help="a file for the numbers of the lines not run")
    parser.add_argument("--folder", type=Path, action="append", required=True)
    parser.add_argument("objects", nargs="+")
    arguments = parser.parse_args()

    everything = read_lines(arguments.gcov, arguments.objects)
    missed = ""
    short = []
    print(f"{'':<20}{'files':>6}{'lines':>7}{'run':>7}")
    for folder in arguments.folder:
        lines = within(everything, folder)
        if print_row(f"{folder}/", lines) < arguments.least:
            short.append(f"{folder}/")
        for inner in sorted({parent for path in lines for parent
                             in path.parents if parent.parent == folder}):
            print_row(f"  {inner.name}/", within(lines, inner))
        missed += describe_missed(lines)
    arguments.missed.write_text(missed)
    print(f"The lines that did not run are in {arguments.missed}")
    if short:
        print(f"Below {arguments.least:g}%: {', '.join(short)}",
              file=sys.stderr)
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
