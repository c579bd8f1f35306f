"""Carries out `plumb run` and `plumb bench`: a boot of each chosen machine."""

import argparse
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import UsageError
from ..files import set_aside
from ..images import find_image
from ..log.ktap import BAIL_OUT, Verdict
from ..redact import find_tokens, redact_words
from . import bisecting, debug, mlx5, own_command
from .display import YELLOW, BenchDisplay, Display, RawDisplay, SavingDisplay
from .firmware import with_firmware
from .known import KnownFault, found_faults, known_faults, known_options
from .machine import Machine, boot_directly, create_window
from .matrix import Variant, choose_variants
from .run import (EXIT_SECONDS, POWER_OFF, Conclusion, Listening,
                  delivery_seconds, is_query, run, seconds_in, with_defaults)

DEADLINE_SECONDS = 300


@dataclass(frozen=True)
class Boot:
    name: str
    arch: str
    options: list[str]
    command: list[str]
    folder: Path
    known: list[KnownFault]
    model: mlx5.Model | None = None
    variables: dict[str, str] = field(default_factory=dict)


def check_options(arguments: argparse.Namespace, arch: str, options: list[str]
                  ) -> None:
    if is_query(options):
        if arguments.bisect:
            raise UsageError("--bisect needs a run of tests to judge")
    elif "--monitor" in options:
        advice = "run your command yourself"
        if not arguments.own_command:
            advice = "run: " + shlex.join(Machine(arch).command(boot_directly(
                find_image(arguments.images, arch), ["--monitor", POWER_OFF])))
        raise UsageError(
            "--monitor: `plumb run` passes no keys to the machine. Give the "
            f"commands as --do='pci; ...'. For the prompt, {advice}")


def excuse(arch: str, options: list[str], program: str = ""
           ) -> tuple[list[KnownFault], list[str]]:
    """That QEMU's faults, and the options with those excused."""
    if is_query(options):
        return [], options
    # The image adds this list to any of the user's.
    return (known_faults(arch, options, program),
            [*known_options(arch, options, program), *options])


def prepare(arguments: argparse.Namespace, variant: Variant,
            options: list[str], folder: Path) -> Boot:
    if not {"-append", "--append"}.isdisjoint(variant.qemu):
        raise UsageError("QEMU's -append would replace the image's options: "
                         "give them after --")
    folder.mkdir()
    options = [*variant.options, *options]
    check_options(arguments, variant.arch, options)
    machine = Machine(variant.arch, window=create_window(folder), nvme=True)
    if arguments.command == "bench":
        machine = replace(machine, cpu_count=1, count_instructions=True)
        if not any(each.startswith("--run=") for each in options):
            options = ["--run=bench.*", "--skip=bench.net.*", *options]
    machine, options = variant.apply(machine), with_defaults(options)
    if arguments.firmware:
        machine = with_firmware(machine, arguments.firmware, folder)
    if not machine.is_emulated and (
            arguments.mlx5 or machine.count_instructions):
        raise UsageError(f"{'--mlx5' if arguments.mlx5 else 'bench'} needs "
                         "QEMU's emulation, and no other accelerator")

    image, model = find_image(arguments.images, variant.arch), None
    if arguments.mlx5:
        model = mlx5.Model(
            arguments.mlx5, mlx5.find_plugin(arguments.images), image, folder)
        machine = model.attach(machine)
        options = mlx5.with_model_grant(options)
    known: list[KnownFault] = []
    if machine.is_emulated:
        known, options = excuse(variant.arch, options)
    command = machine.command(boot_directly(image, options))
    return Boot(variant.name, variant.arch, options, command, folder, known,
                model)


def prepare_own(arguments: argparse.Namespace, options: list[str],
                folder: Path) -> Boot:
    """Nothing is granted, as the command's devices may be real ones."""
    own: own_command.OwnCommand = arguments.own_command
    own_command.check_applies(arguments, options)
    arch = own_command.choose_arch(own, arguments.arch)
    check_options(arguments, arch, options)
    known: list[KnownFault] = []
    if own.takes_options:
        options = with_defaults(options, grants=())
        if own.emulator:
            known, options = excuse(arch, options, own.emulator)
    command, variables = own.prepare(arguments.images, arch, options, folder)
    return Boot(arch, arch, options, command, folder, known,
                variables=variables)


def prepare_all(arguments: argparse.Namespace, options: list[str],
                folder: Path) -> list[Boot]:
    """Everything is looked for first, so that nothing is missed halfway."""
    if arguments.own_command:
        return [prepare_own(arguments, options, folder)]
    variants = choose_variants(arguments)
    if arguments.gdb is not None and len(variants) > 1:
        raise UsageError("--gdb takes one machine: choose it with --arch")
    if arguments.gdb is not None and arguments.mlx5:
        raise UsageError("--mlx5 needs QEMU's one gdb stub for itself")
    return [prepare(arguments, variant, options, folder / str(index))
            for index, variant in enumerate(variants)]


def listening_to(boot: Boot, own: own_command.OwnCommand | None) -> Listening:
    listening = Listening(
        is_query=is_query(boot.options),
        in_monitor=any(each.startswith("--do=") for each in boot.options),
        linger_seconds=delivery_seconds(boot.options),
        tokens=tuple(find_tokens([*boot.options, own.template if own else ""]))
    )
    if not own:
        return listening
    # A script may have some tidying to do after its machine.
    return replace(listening, program="the command",
                   linger_seconds=listening.linger_seconds + EXIT_SECONDS)


def start_logs(folder: Path, boots: list[Boot]) -> dict[str, Path]:
    """Begun at once, so that no old pass outlives an interrupted matrix."""
    paths = {each.name: folder / f"{each.name}.log" for each in boots}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths.values():
            set_aside(path)
            path.write_bytes(b"")
    except OSError as error:
        raise UsageError(f"{error.filename}: {error.strerror}") from None
    return paths


def carry_out(arguments: argparse.Namespace, boot: Boot, display: Display
              ) -> Conclusion:
    command = boot.command
    seconds = arguments.deadline or (
        DEADLINE_SECONDS + seconds_in(boot.options, "--soak", 0))
    if arguments.gdb is not None:
        command = debug.hold_for_gdb(
            command, find_image(arguments.images, boot.arch), arguments.gdb,
            boot.folder, display, seconds)
        seconds = arguments.deadline or debug.DEBUG_SECONDS
    shown = " ".join(redact_words(boot.options)) or "the command's own options"
    display.heading(f"{boot.name}: booting with {shown}")
    listening = listening_to(boot, arguments.own_command)
    conclusion = run(command, display, seconds, listening, boot.variables)
    if boot.model:
        conclusion = boot.model.judge(conclusion)
    # In the log too, so that whoever reads it later agrees with the verdict.
    for note in conclusion.notes:
        display.serial(f"\r\n{BAIL_OUT}{note}\r\n".encode(), "")
    return conclusion


def boot_all(arguments: argparse.Namespace, options: list[str], folder: Path
             ) -> int:
    boots = prepare_all(arguments, options, folder)
    logs = start_logs(arguments.logs, boots) if arguments.logs else {}

    display = (RawDisplay() if arguments.raw else BenchDisplay()
               if arguments.command == "bench" else Display())
    conclusions = [
        carry_out(arguments, boot,
                  SavingDisplay(display, logs[boot.name]) if logs else display)
        for boot in boots]

    for boot, each in zip(boots, conclusions):
        for fault in found_faults(boot.known, each.excused):
            display.show(f"{boot.name}: {fault.test} found a known fault of "
                         f"QEMU {fault.version}: {fault.description}", YELLOW)
        for note in each.notes:
            display.verdict(Verdict.FAILED, f"{boot.name}: {note}")
        if each.verdict is not Verdict.PASSED or not is_query(boot.options):
            display.verdict(
                each.verdict, f"{boot.name}: {each.verdict.name} in "
                f"{each.seconds:.1f} s ({each.detail})")
    if not arguments.bisect:
        return max(each.verdict for each in conclusions)
    status = bisecting.status_of(conclusions)
    display.show(f"bisect: {bisecting.MEANINGS[status]} (status {status})")
    return status
