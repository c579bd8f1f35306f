"""The ways of showing a run while it happens."""

import os
import re
import sys
from pathlib import Path

from ..log.ktap import DIRECTIVES, METRIC, RESULT, Verdict
from .machine import NS_PER_INSTRUCTION

RED, GREEN, YELLOW, BOLD = 31, 32, 33, 1

# What edk2 prints before it starts an image.
FIRMWARE_BANNER = re.compile(r"UEFI firmware \(|BdsDxe: ")


class Display:
    """The image's own lines, without firmware's, in colour on a terminal."""

    def __init__(self) -> None:
        self.stream = sys.stdout

    def show(self, text: str, colour: int | None = None) -> None:
        if colour and self.stream.isatty() and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{colour}m{text}\x1b[0m"
        print(text, file=self.stream, flush=True)

    def heading(self, text: str) -> None:
        self.show(f"== {text}", BOLD)

    def serial(self, raw: bytes, line: str) -> None:
        if match := RESULT.fullmatch(line):
            passed = YELLOW if match[4] in DIRECTIVES else GREEN
            self.show(line, passed if match[1] == "ok" else RED)
        elif line and not FIRMWARE_BANNER.match(line):
            self.show(line)

    def verdict(self, verdict: Verdict, text: str) -> None:
        self.show(text, GREEN if verdict is Verdict.PASSED else RED)


class RawDisplay(Display):
    """Standard output gets the log's bytes, and nothing else."""

    def __init__(self) -> None:
        self.stream = sys.stderr

    def serial(self, raw: bytes, line: str) -> None:
        sys.stdout.buffer.write(raw)
        sys.stdout.buffer.flush()


class BenchDisplay(Display):
    """Metrics, as instructions, and the results that are not passes."""

    def serial(self, raw: bytes, line: str) -> None:
        if match := METRIC.fullmatch(line):
            name, value, unit = match[1], float(match[2]), match[3]
            if unit == "ns":
                value /= NS_PER_INSTRUCTION
                unit = "instructions per operation"
            self.show(f"{name:<24} {value:10.2f} {unit}")
        elif (match := RESULT.fullmatch(line)) and (
                match[1] != "ok" or match[4]):
            super().serial(raw, line)


class SavingDisplay(Display):
    """Another display, and a file that has each line as soon as it comes."""

    def __init__(self, shown: Display, path: Path) -> None:
        self.stream = shown.stream
        self._shown, self._path = shown, path

    def serial(self, raw: bytes, line: str) -> None:
        with open(self._path, "ab") as file:
            file.write(raw)
        self._shown.serial(raw, line)
