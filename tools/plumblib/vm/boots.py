"""Carries out `plumb run` and `plumb bench`: a boot of each chosen machine."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UsageError
from ..images import find_image
from ..log.ktap import Verdict
from . import debug, mlx5
from .display import BenchDisplay, Display, RawDisplay, SavingDisplay
from .machine import Machine, boot_directly, create_window
from .matrix import Variant, choose_variants
from .run import Conclusion, is_query, run, with_defaults

DEADLINE_SECONDS = 300


@dataclass(frozen=True)
class Boot:
    name: str
    image: Path
    options: list[str]
    command: list[str]
    folder: Path
    model: mlx5.Model | None


def prepare(arguments: argparse.Namespace, variant: Variant,
            options: list[str], folder: Path) -> Boot:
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
    return Boot(variant.name, image, options,
                machine.command(boot_directly(image, options)), folder, model)


def start_logs(folder: Path, boots: list[Boot]) -> dict[str, Path]:
    """Emptied at once, so that no old pass outlives an interrupted matrix."""
    paths = {each.name: folder / f"{each.name}.log" for each in boots}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths.values():
            path.write_bytes(b"")
    except OSError as error:
        raise UsageError(f"{error.filename}: {error.strerror}") from None
    return paths


def carry_out(arguments: argparse.Namespace, boot: Boot, display: Display
              ) -> Conclusion:
    command, seconds = boot.command, arguments.deadline or DEADLINE_SECONDS
    if arguments.gdb is not None:
        command = debug.hold_for_gdb(
            command, boot.image, arguments.gdb, boot.folder, display, seconds)
        seconds = arguments.deadline or debug.DEBUG_SECONDS
    display.heading(f"{boot.name}: booting with {' '.join(boot.options)}")
    conclusion = run(command, display, seconds, is_query(boot.options))
    return boot.model.judge(conclusion) if boot.model else conclusion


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
        for note in each.notes:
            display.verdict(Verdict.FAILED, f"{boot.name}: {note}")
        if each.verdict is not Verdict.PASSED or not is_query(boot.options):
            display.verdict(
                each.verdict, f"{boot.name}: {each.verdict.name} in "
                f"{each.seconds:.1f} s ({each.detail})")
    return max(each.verdict for each in conclusions)
