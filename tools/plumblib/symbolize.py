"""Adds files, lines and inlined calls to the backtraces in a log."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import UsageError
from .logfile import BANNER

FRAME = re.compile(r"# +\[(?:\d+|\?)\] (0x[0-9a-f]+) \S+\+0x[0-9a-f]+")
EXCEPTION = re.compile(r"# +-- exception.*")
# Unlike the backtrace of the callers, it starts where the exception struck.
BACKTRACE = "# backtrace:"
TOOL_SECONDS = 120


@dataclass
class Run:
    """The lines from one banner to the next."""

    arch: str = ""
    build_id: str = ""
    lines: list[str] = field(default_factory=list)


def split_runs(lines: Sequence[str]) -> list[Run]:
    runs = [Run()]
    for line in lines:
        if match := BANNER.search(line):
            runs.append(Run(match[1], match[2]))
        runs[-1].lines.append(line)
    return runs


def frame_addresses(lines: Sequence[str]) -> dict[int, int]:
    """For each line that is a frame, the address to look up. A return address
    follows its call, and may belong to the next line or function."""
    addresses = {}
    for index, (before, line) in enumerate(zip(["", *lines], lines)):
        if match := FRAME.fullmatch(line):
            exact = before == BACKTRACE or EXCEPTION.fullmatch(before)
            addresses[index] = int(match[1], 16) - (0 if exact else 1)
    return addresses


def run_tool(name: str, arch: str, *arguments: str, text: str = "") -> str:
    choices = f"{arch}-linux-gnu-{name}", f"llvm-{name}", name
    tool = next(filter(shutil.which, choices), None)
    if not tool:
        raise UsageError(f"{name} is missing: install binutils")
    try:
        result = subprocess.run(
            [tool, *arguments], input=text, capture_output=True, text=True,
            errors="replace", timeout=TOOL_SECONDS)
    except subprocess.TimeoutExpired:
        raise UsageError(f"{tool} still ran after {TOOL_SECONDS} s") from None
    if result.returncode != 0:
        raise UsageError(result.stderr.strip() or f"{tool} failed")
    return result.stdout


def find_elf(run: Run, images: Path, named: Path | None) -> Path:
    elf = (named or images / run.arch / "plumb.elf").absolute()
    if not elf.is_file():
        raise UsageError(f"{elf} does not exist: name the file with --elf")

    notes = run_tool("readelf", run.arch, "--notes", str(elf))
    if not re.search(rf": {run.build_id}$", notes, re.MULTILINE):
        found = re.search(r": ([0-9a-f]{16,})$", notes, re.MULTILINE)
        raise UsageError(
            f"{elf} is from another build: its build ID is "
            f"{found[1] if found else 'missing'}, and the log's is "
            f"{run.build_id}")
    return elf


def describe(answer: Sequence[str]) -> Iterator[str]:
    """addr2line gives a function and a place for each inlined call, from the
    innermost out, and then for the frame's own function."""
    pairs = list(zip(answer[::2], answer[1::2]))
    for depth, (function, place) in enumerate(pairs, start=1):
        place = os.path.normpath(place.partition(" (discriminator")[0])
        if not place.startswith("??"):
            yield (f"at {place}" if depth == len(pairs)
                   else f"at {place} in {function}, inlined")


def annotate(run: Run, addresses: dict[int, int], elf: Path) -> Iterator[str]:
    output = run_tool(
        "addr2line", run.arch, "-a", "-f", "-i", "-e", str(elf),
        text="".join(f"{each:#x}\n" for each in addresses.values()))
    answers = dict(zip(addresses, re.split(
        r"^0x[0-9a-f]+\n", output, flags=re.MULTILINE)[1:]))
    for index, line in enumerate(run.lines):
        yield line
        for text in describe(answers.get(index, "").splitlines()):
            yield f"#         {text}"


def symbolize(lines: Sequence[str], images: Path, elf: Path | None
              ) -> tuple[str, list[str]]:
    """Gives the log, which is still KTAP, and why any run stays as it was."""
    output: list[str] = []
    refusals: list[str] = []
    for run in split_runs(lines):
        try:
            if not (addresses := frame_addresses(run.lines)):
                output += run.lines
            elif not run.build_id:
                raise UsageError(
                    'a backtrace has no "# Plumb" line before it, so its '
                    "build is unknown")
            else:
                output += list(
                    annotate(run, addresses, find_elf(run, images, elf)))
        except UsageError as error:
            output += run.lines
            refusals.append(str(error))
    return ("".join(f"{line}\n" for line in output),
            list(dict.fromkeys(refusals)))
