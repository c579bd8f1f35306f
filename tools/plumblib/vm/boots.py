"""Carries out `plumb run` and `plumb bench`: a boot of each chosen machine."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UsageError
from ..files import set_aside
from ..images import find_image
from ..log.ktap import BAIL_OUT, Verdict
from ..redact import redact_words
from . import debug, mlx5
from .display import YELLOW, BenchDisplay, Display, RawDisplay, SavingDisplay
from .known import KnownFault, found_faults, known_faults, known_options
from .machine import Machine, boot_directly, create_window
from .matrix import Variant, choose_variants
from .run import (Conclusion, delivery_seconds, is_query, run, seconds_in,
                  with_defaults)

DEADLINE_SECONDS = 300


@dataclass(frozen=True)
class Boot:
    name: str
    image: Path
    options: list[str]
    command: list[str]
    folder: Path
    model: mlx5.Model | None
    known: list[KnownFault]


def prepare(arguments: argparse.Namespace, variant: Variant,
            options: list[str], folder: Path) -> Boot:
    if not {"-append", "--append"}.isdisjoint(variant.qemu):
        raise UsageError("QEMU's -append would replace the image's options: "
                         "give them after --")
    folder.mkdir()
    options = [*variant.options, *options]
    machine = Machine(variant.arch, window=create_window(folder), nvme=True)
    if arguments.command == "bench":
        machine = replace(machine, cpu_count=1, count_instructions=True)
        if not any(each.startswith("--run=") for each in options):
            options = ["--run=bench.*", "--skip=bench.net.*", *options]
    machine, options = variant.apply(machine), with_defaults(options)

    image, model = find_image(arguments.images, variant.arch), None
    if arguments.mlx5:
        model = mlx5.Model(
            arguments.mlx5, mlx5.find_plugin(arguments.images), image, folder)
        machine = model.attach(machine)
        options = mlx5.with_model_grant(options)
    known = []
    if machine.is_emulated and not is_query(options):
        known = known_faults(variant.arch, options)
        # The image adds this list to any of the user's.
        options = [*known_options(variant.arch, options), *options]
    command = machine.command(boot_directly(image, options))
    return Boot(variant.name, image, options, command, folder, model, known)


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
            command, boot.image, arguments.gdb, boot.folder, display, seconds)
        seconds = arguments.deadline or debug.DEBUG_SECONDS
    shown = " ".join(redact_words(boot.options))
    display.heading(f"{boot.name}: booting with {shown}")
    conclusion = run(command, display, seconds, is_query(boot.options),
                     delivery_seconds(boot.options))
    if boot.model:
        conclusion = boot.model.judge(conclusion)
    # In the log too, so that whoever reads it later agrees with the verdict.
    for note in conclusion.notes:
        display.serial(f"\r\n{BAIL_OUT}{note}\r\n".encode(), "")
    return conclusion


def boot_all(arguments: argparse.Namespace, options: list[str], folder: Path
             ) -> Verdict:
    variants = choose_variants(arguments)
    if arguments.gdb is not None and len(variants) > 1:
        raise UsageError("--gdb takes one machine: choose it with --arch")
    if arguments.gdb is not None and arguments.mlx5:
        raise UsageError("--mlx5 needs QEMU's one gdb stub for itself")

    # Everything is looked for first, so that nothing is missed halfway.
    boots = [prepare(arguments, variant, options, folder / str(index))
             for index, variant in enumerate(variants)]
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
    return max(each.verdict for each in conclusions)
