"""The command line of `plumb`."""

import argparse
import math
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .errors import UsageError
from .images import default_folder
from .log.collect import add_collect_command
from .log.ktap import Verdict
from .log_commands import add_log_commands
from .media_command import add_media_command
from .report.commands import add_report_commands
from .vm import bench_net, mlx5
from .vm.boots import DEADLINE_SECONDS, boot_all
from .vm.debug import add_gdb_option
from .vm.machine import ARCHES
from .vm.matrix import add_machine_options

MAX_DEADLINE_SECONDS = 365 * 24 * 3600
EPILOG = ("Options after -- go to the image; `-- --help` lists them. "
          "Exit status: 0 passed, 1 failed, 2 usage error, 3 incomplete; "
          "with several machines, the highest.")


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= MAX_DEADLINE_SECONDS:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of seconds above 0, up to a year")
    return value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plumb",
        description="Runs Plumb's images in QEMU, and reads their logs.",
        epilog=EPILOG, allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in (
            ("run", "boot with devices to test, and print the verdict"),
            ("bench", "count the instructions that each benchmark takes")):
        command = commands.add_parser(
            name, help=summary, description=summary.capitalize() + ".",
            usage="%(prog)s [OPTIONS] [-- IMAGE-OPTIONS]", epilog=EPILOG,
            allow_abbrev=False)
        command.add_argument(
            "--arch", choices=ARCHES, action="append",
            help="the architecture to boot (default: both)")
        command.add_argument(
            "--raw", action="store_true",
            help="print the serial log as it is, and the verdict on stderr")
        command.add_argument(
            "--images", type=Path, metavar="DIR", default=default_folder(),
            help="holds ARCH/plumb.efi (default: %(default)s)")
        command.add_argument(
            "--deadline", type=seconds, metavar="SECONDS",
            help=f"for each boot (default: {DEADLINE_SECONDS})")
        command.add_argument(
            "--mlx5", type=mlx5.mode, metavar="MODEL",
            help="attach and grant a model of an mlx5 card: combining, "
            "splitting, flaky:P or silent")
        add_machine_options(command)
        add_gdb_option(command)
    commands.choices["bench"].add_argument(
        "--net", action="store_true",
        help="measure each NIC driver's TCP throughput instead")
    add_report_commands(commands.add_parser)
    add_log_commands(commands.add_parser)
    add_collect_command(commands.add_parser)
    add_media_command(commands.add_parser)
    return parser


def main(argv: Sequence[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    parser = make_parser()
    arguments, unknown = parser.parse_known_args(argv[:split])
    if "perform" in arguments:
        arguments = parser.parse_args(argv)
    elif unknown:
        parser.error(
            f"unknown argument {unknown[0]}; the image's options follow --")

    # As exceptions, these signals end QEMU on their way out.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        if "perform" in arguments:
            return int(arguments.perform(arguments) or 0)
        options = list(argv[split + 1:])
        if arguments.command == "bench" and arguments.net:
            return bench_net.measure(
                arguments.arch or ARCHES, arguments.images, options,
                arguments.deadline or DEADLINE_SECONDS)
        with tempfile.TemporaryDirectory(prefix="plumb-") as folder:
            return boot_all(arguments, options, Path(folder))
    except UsageError as error:
        print(f"plumb: {error}", file=sys.stderr)
        return Verdict.USAGE
    except BrokenPipeError:
        # Otherwise Python complains when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"plumb: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("plumb: interrupted", file=sys.stderr)
    return Verdict.INCOMPLETE
