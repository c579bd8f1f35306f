"""The commands for many machines: golden and fleet."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from ..errors import UsageError
from ..log.ktap import Verdict
from ..log.record import LAST, read_records, run_choice
from ..report.commands import check_files, percentage, write
from . import majority, page, views
from .golden import MARGIN_PERCENT, Writer
from .reading import read_fleet

RENDERERS = {"html": page.render, "json": views.as_json, "csv": views.as_csv,
             "text": views.as_text}
SUFFIXES = {".html": "html", ".htm": "html", ".json": "json", ".csv": "csv"}


def golden(arguments: argparse.Namespace) -> None:
    record = next(read_records(arguments.log, arguments.run))
    result = Writer(record, arguments.grants, arguments.margin).write()
    write([result.text], None)
    for each in result.caveats:
        print(f"plumb: {each}", file=sys.stderr)


def report_folder(page_path: Path | None) -> Path | None:
    if not page_path or (page_path.exists() and not page_path.is_file()):
        print("plumb: the page links to no reports, since -o names no file "
              "to put them beside", file=sys.stderr)
        return None
    folder = page_path.with_name(f"{page_path.stem}-reports")
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}") from None
    return folder


def fleet(arguments: argparse.Namespace) -> Verdict:
    output = arguments.output
    check_files(filter(os.path.exists, arguments.logs), output)
    form = arguments.format or SUFFIXES.get(
        output.suffix.lower() if output else "", "text")
    machines = read_fleet(list(dict.fromkeys(arguments.logs)),
                          report_folder(output) if form == "html" else None)
    splits = majority.compare(machines)
    write(RENDERERS[form](machines, splits), output)
    if splits and form == "csv":
        print(f"plumb: {views.NO_MAJORITY.lower()}:",
              *views.first_lines(splits), sep="\n  ", file=sys.stderr)
    return max(each.verdict for each in machines)


def margin(text: str) -> float:
    if not 0 < (value := percentage(text)) < 100:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not above 0 and below 100")
    return value


def add_golden(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(perform=golden)
    parser.add_argument("log", metavar="LOG", help="of a run that passed")
    parser.add_argument("--run", type=run_choice, default=LAST, metavar="N",
                        help="which run of the log (default: the last)")
    parser.add_argument(
        "--grants", action="store_true",
        help="repeat the run's grants, so that every machine that boots with "
        "the file has those devices overwritten")
    parser.add_argument(
        "--margin", type=margin, metavar="PERCENT",
        help=f"how much slower a machine may be (default: {MARGIN_PERCENT:g});"
        " with this, even an emulator's or a guest's timings get limits")


def add_fleet(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(perform=fleet)
    parser.epilog = ("Exit status: 0 passed, 1 failed, 2 usage error, 3 "
                     "incomplete; of all machines, the highest. A departure "
                     "does not change it.")
    parser.add_argument("logs", metavar="LOG", nargs="+",
                        help="each machine's last run in it counts")
    parser.add_argument(
        "--format", choices=RENDERERS,
        help="default: what the output's name ends in, or else text")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE",
        help="default: standard output; NAME.html links to each machine's "
        "report in NAME-reports/")


def add_fleet_commands(add_parser: Callable[..., argparse.ArgumentParser]
                       ) -> None:
    for name, summary, add_options in (
            ("golden", "print a plumb.cfg that fails a lesser machine",
             add_golden),
            ("fleet", "compare many machines, and mark the odd ones",
             add_fleet)):
        add_options(add_parser(
            name, help=summary, allow_abbrev=False,
            description=f"{summary[0].upper()}{summary[1:]}."))
