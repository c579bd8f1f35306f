"""The commands that judge saved logs: report and diff."""

import argparse
import math
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from ..errors import UsageError
from ..files import replacing
from ..log.ktap import Verdict, split_runs
from ..log.logfile import read_lines
from ..log.record import LAST, Record, numbered_runs, read_records, run_choice
from . import as_html, as_json, as_junit, as_text, diff

RENDERERS = {"text": as_text.render, "json": as_json.render,
             "junit": as_junit.render, "html": as_html.render}
SUFFIXES = {".json": "json", ".xml": "junit", ".html": "html", ".htm": "html"}
THRESHOLD_PERCENT = 10.0
# How each format starts. A report may quote a log, and is still none.
REPORT_SIGNATURE = re.compile(
    rb'== .*, run \d+|\{\s*"format": "plumb-|<\?xml |<!DOCTYPE html>')
SIGNATURE_BYTES = 4096


def write(pieces: Iterable[str], path: Path | None) -> None:
    with ExitStack() as stack:
        try:
            output = stack.enter_context(
                open(stack.enter_context(replacing(path)), "wb") if path
                else open(sys.stdout.fileno(), "wb", closefd=False))
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from None
        output.writelines(piece.encode() for piece in pieces)


def is_log(path: Path) -> bool:
    """Even of a machine that never reached Plumb, if its name says so."""
    with open(path, "rb") as file:
        start = file.read(SIGNATURE_BYTES)
    if not start or REPORT_SIGNATURE.match(start):
        return False
    return path.suffix.lower() == ".log" or any(
        split_runs(read_lines(str(path))))


def check_files(logs: Iterable[str], output: Path | None) -> None:
    """Before any output, so that a mistake leaves no half of a report."""
    paths = [Path(each) for each in logs if each != "-"]
    for log in paths:
        if not log.exists():
            raise UsageError(f"{log}: No such file or directory")
    if output and output.is_file() and (
            any(map(output.samefile, paths)) or is_log(output)):
        raise UsageError(f"{output} is a log, which --output would erase")


def report(arguments: argparse.Namespace) -> Verdict:
    check_files(arguments.logs, arguments.output)
    verdicts = set()

    def records() -> Iterator[Record]:
        for log in arguments.logs:
            for record in read_records(log, arguments.run):
                verdicts.add(record.verdict)
                yield record

    suffix = arguments.output.suffix.lower() if arguments.output else ""
    render = RENDERERS[arguments.format or SUFFIXES.get(suffix, "text")]
    unread = records()
    write(render(chain([next(unread)], unread)), arguments.output)
    return max(verdicts)


def chosen_pair(arguments: argparse.Namespace) -> tuple[Record, Record]:
    old, new = arguments.old, arguments.new
    if not (new or arguments.old_run or arguments.new_run):
        runs = deque(numbered_runs(old), maxlen=2)
        if len(runs) < 2:
            raise UsageError(f"{old} has no second run: name another log")
        return Record(old, *runs[0]), Record(old, *runs[1])
    if old == (new or old) == "-":
        raise UsageError("standard input cannot be read for both runs")
    return (next(read_records(old, arguments.old_run or LAST)),
            next(read_records(new or old, arguments.new_run or LAST)))


def compare(arguments: argparse.Namespace) -> Verdict:
    old, new = chosen_pair(arguments)
    changes = diff.compare(old, new, arguments.threshold,
                           arguments.only or diff.KINDS, arguments.ignore)
    render = diff.as_json if arguments.format == "json" else diff.as_text
    write([render(old, new, changes, arguments.threshold)], None)
    if not (old.is_conclusive and new.is_conclusive):
        return Verdict.INCOMPLETE
    return Verdict.FAILED if changes else Verdict.PASSED


def percentage(text: str) -> float:
    try:
        if 0 <= (value := float(text.removesuffix("%"))) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a percentage from 0 up")


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(perform=report)
    parser.epilog = ("Exit status: 0 passed, 1 failed, 2 usage error, "
                     "3 incomplete; of several runs, the highest.")
    parser.add_argument(
        "logs", metavar="LOG", nargs="+",
        help="a log file or a serial capture; - is standard input")
    parser.add_argument(
        "--format", choices=RENDERERS,
        help="default: what the output's name ends in, or else text")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE",
                        help="default: standard output")
    parser.add_argument("--run", type=run_choice, metavar="N|last",
                        help="only that run of each log (default: all)")


def add_diff(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(perform=compare)
    parser.epilog = ("Exit status: 0 no change, 1 changes, 2 usage error, "
                     "3 a run has no verdict.")
    parser.add_argument("old", metavar="OLD", help="a log")
    parser.add_argument("new", metavar="NEW", nargs="?",
                        help="another; without it, OLD's last two runs")
    for side in "old", "new":
        parser.add_argument(f"--{side}-run", type=run_choice, metavar="N",
                            help=f"the {side} run (default: its log's last)")
    parser.add_argument(
        "--threshold", type=percentage, default=THRESHOLD_PERCENT,
        metavar="PERCENT",
        help="how far a metric may move either way (default: %(default)g)")
    parser.add_argument("--only", choices=diff.KINDS, action="append",
                        help="compare only this; may repeat")
    parser.add_argument("--ignore", metavar="GLOB", action="append",
                        default=[], help="leave out these names; may repeat")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def add_report_commands(add_parser: Callable[..., argparse.ArgumentParser]
                        ) -> None:
    for name, summary, add_options in (
            ("report", "give logs as text, JSON, JUnit or HTML", add_report),
            ("diff", "compare two runs or two machines", add_diff)):
        add_options(add_parser(
            name, help=summary, allow_abbrev=False,
            description=f"{summary[0].upper()}{summary[1:]}."))
