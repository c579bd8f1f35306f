"""The command line of `plumb`."""

import argparse
import math
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .errors import NoEmulatorError, UsageError
from .fleet.commands import add_fleet_commands
from .images import default_folder, version
from .log.collect import add_collect_command
from .log.ktap import Verdict
from .log_commands import add_log_commands
from .media_command import add_media_command
from .redact import redact
from .report.commands import add_report_commands
from .vm import bench_net, bisecting, mlx5
from .vm.boots import DEADLINE_SECONDS, boot_all
from .vm.debug import add_gdb_option
from .vm.machine import ARCHES
from .vm.matrix import add_machine_options
from .vm.own_command import own_command

MAX_DEADLINE_SECONDS = 365 * 24 * 3600
EPILOG = ("Options after -- go to the image; `-- --help` lists them. "
          "Exit status: 0 passed, 1 failed, 2 usage error, 3 incomplete; "
          "with several machines, the highest.")


class ArgumentError(Exception):
    """The usage, and what is wrong."""


class Parser(argparse.ArgumentParser):
    """Leaves an error's printing to main(), as it may quote the token."""

    def error(self, message: str) -> NoReturn:
        raise ArgumentError(
            f"{self.format_usage()}{self.prog}: error: {message}")


class PrintVersion(argparse.Action):
    """Unlike argparse's own, it looks for the version only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: object,
                 **also_unused: object) -> None:
        print(f"plumb {version()}")
        parser.exit()


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= MAX_DEADLINE_SECONDS:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of seconds above 0, up to a year")
    return value


def add_hypervisor_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--command", dest="own_command", type=own_command, metavar="'COMMAND'",
        help="boot with this shell command, which prints the serial port; "
        "{image}, {options} and {disk}, which holds both, are filled in")
    command.add_argument(
        "--bisect", action="store_true",
        help="exit as `git bisect run` expects: 0 good, 1 bad, 125 if Plumb "
        "was never reached, 128 for a mistake in the options")


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="plumb",
        description="Runs Plumb's images in QEMU, and reads their logs.",
        epilog=EPILOG, allow_abbrev=False)
    parser.add_argument("--version", action=PrintVersion, nargs=0,
                        help="print the version and exit")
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
            help=f"for each boot (default: {DEADLINE_SECONDS}, plus --soak)")
        command.add_argument(
            "--mlx5", type=mlx5.mode, metavar="MODEL",
            help="attach and grant a model of an mlx5 card: combining, "
            "splitting, flaky:P or silent")
        add_machine_options(command)
        add_gdb_option(command)
    add_hypervisor_options(commands.choices["run"])
    commands.choices["bench"].set_defaults(own_command=None, bisect=False)
    commands.choices["bench"].add_argument(
        "--net", action="store_true",
        help="measure each NIC driver's TCP throughput instead")
    add_report_commands(commands.add_parser)
    add_fleet_commands(commands.add_parser)
    add_log_commands(commands.add_parser)
    add_collect_command(commands.add_parser)
    add_media_command(commands.add_parser)
    return parser


def obey(argv: Sequence[str]) -> int:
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
    if "perform" in arguments:
        return int(arguments.perform(arguments) or 0)
    options = list(argv[split + 1:])
    if arguments.command == "bench" and arguments.net:
        for name in ("raw", "mlx5", "cpu", "cpus", "qemu", "matrix", "logs",
                     "accel", "firmware"):
            if getattr(arguments, name):
                parser.error(f"--net has its own machines, and no --{name}")
        return bench_net.measure(
            arguments.arch or ARCHES, arguments.images, options,
            arguments.deadline or DEADLINE_SECONDS)
    with tempfile.TemporaryDirectory(prefix="plumb-") as folder:
        return boot_all(arguments, options, Path(folder))


def main(argv: Sequence[str]) -> int:
    """Trouble on this host never exits with 1, which blames the machine."""
    bisects = bisecting.is_wanted(argv)
    status = bisecting.STOP if bisects else Verdict.INCOMPLETE
    usage = bisecting.STOP if bisects else Verdict.USAGE
    try:
        return obey(argv)
    except ArgumentError as error:
        status, message = usage, str(error)
    except NoEmulatorError as error:
        status = bisecting.SKIP if bisects else usage
        message = f"plumb: {error}"
    except UsageError as error:
        status, message = usage, f"plumb: {error}"
    except BrokenPipeError:
        # Otherwise Python complains when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return status
    except OSError as error:
        message = f"plumb: {error}"
    except KeyboardInterrupt:
        message = "plumb: interrupted"
    except MemoryError:
        message = "plumb: this host has run out of memory"
    except Exception:
        message = f"{traceback.format_exc()}plumb: this is a bug in Plumb"
    print(redact(message, argv), file=sys.stderr)
    return status
