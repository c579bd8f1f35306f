"""The commands that read a saved log."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from .errors import UsageError
from .images import default_folder
from .log.folded import Stacks, fold, gather
from .log.logfile import read_lines
from .log.symbolize import symbolize
from .report.flame import draw

Command = Callable[[argparse.Namespace], None]


def write(text: str) -> None:
    """A noisy line leaves characters that the locale may not have."""
    sys.stdout.buffer.write(text.encode("ascii", errors="replace"))
    sys.stdout.buffer.flush()


def chosen_stacks(arguments: argparse.Namespace) -> Stacks:
    return gather(read_lines(arguments.log), faults=arguments.faults,
                  pattern=arguments.test or "*", run=arguments.run)


def print_folded(arguments: argparse.Namespace) -> None:
    write(fold(chosen_stacks(arguments)))


def print_flame(arguments: argparse.Namespace) -> None:
    write(draw(chosen_stacks(arguments), arguments.test or "All tests",
               "faults" if arguments.faults else "samples"))


def print_symbolized(arguments: argparse.Namespace) -> None:
    refusals = symbolize(
        read_lines(arguments.log), arguments.images, arguments.elf, write)
    if refusals:
        raise UsageError("; ".join(refusals))


def add_log_commands(add_parser: Callable[..., argparse.ArgumentParser]
                     ) -> None:
    def add(name: str, summary: str, command: Command
            ) -> argparse.ArgumentParser:
        parser = add_parser(name, help=summary, allow_abbrev=False,
                            description=f"{summary[0].upper()}{summary[1:]}.")
        parser.add_argument(
            "log", metavar="LOG",
            help="a log file or a serial capture; - is standard input")
        parser.set_defaults(perform=command)
        return parser

    for parser in (
            add("folded", "print a log's profiles as folded stacks",
                print_folded),
            add("flame", "print a log's profiles as an SVG flame graph",
                print_flame)):
        parser.add_argument("--test", metavar="GLOB",
                            help="only the tests that match (default: all)")
        parser.add_argument("--run", type=int, metavar="N",
                            help="only the log's Nth run (default: all)")
        parser.add_argument("--faults", action="store_true",
                            help="the faults instead of the periodic samples")

    parser = add("symbolize", "add files and lines to a log's backtraces",
                 print_symbolized)
    parser.add_argument("--elf", type=Path, metavar="FILE",
                        help="the plumb.elf of the image that wrote the log")
    parser.add_argument(
        "--images", type=Path, metavar="DIR", default=default_folder(),
        help="holds ARCH/plumb.elf, without --elf (default: %(default)s)")
