"""Adds files, lines and inlined calls to the backtraces in a log."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UsageError
from .capture import console_lines
from .logfile import BANNER

FRAME = re.compile(r"# +\[(?:\d+|\?)\] (0x[0-9a-f]+) \S+\+0x[0-9a-f]+")
EXCEPTION = re.compile(r"# +-- exception.*")
# Unlike the backtrace of the callers, it starts where the exception struck.
BACKTRACE = "# backtrace:"
TOOL_SECONDS = 120
BATCH_LINES = 10000


@dataclass
class Run:
    """The lines from one banner to the next, or a batch of them."""

    arch: str = ""
    build_id: str = ""
    lines: list[str] = field(default_factory=list)


def precedes_exact_frame(line: str) -> bool:
    return line == BACKTRACE or bool(EXCEPTION.fullmatch(line))


def batches(lines: Iterable[str]) -> Iterator[Run]:
    run, machine = Run(), ""
    for source, line in console_lines(lines):
        if match := BANNER.match(line):
            yield run
            run, machine = Run(match[2], match[3]), source
        elif run.build_id and source != machine and FRAME.fullmatch(line):
            raise UsageError("the log mixes several machines' lines: pick "
                             f"out those of one, such as {source!r}")
        elif len(run.lines) >= BATCH_LINES and not (
                FRAME.fullmatch(line) and precedes_exact_frame(run.lines[-1])):
            yield run
            run = Run(run.arch, run.build_id)
        run.lines.append(line)
    yield run


def frame_addresses(lines: Sequence[str]) -> dict[int, int]:
    """For each line that is a frame, the address to look up. A return address
    follows its call, and may belong to the next line or function."""
    addresses = {}
    for index, (before, line) in enumerate(zip(["", *lines], lines)):
        if match := FRAME.fullmatch(line):
            exact = precedes_exact_frame(before)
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


def symbolize(lines: Iterable[str], images: Path, elf: Path | None,
              write: Callable[[str], object]) -> list[str]:
    """Writes the log, which is still KTAP. Gives why any run is unchanged."""
    refusals: dict[str, None] = {}
    for run in batches(lines):
        output = run.lines
        try:
            if addresses := frame_addresses(run.lines):
                if not run.build_id:
                    raise UsageError(
                        'a backtrace has no "# Plumb" line before it, so its '
                        "build is unknown")
                output = list(
                    annotate(run, addresses, find_elf(run, images, elf)))
        except UsageError as error:
            refusals[str(error)] = None
        write("".join(f"{line}\n" for line in output))
    return list(refusals)
