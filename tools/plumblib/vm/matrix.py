"""Chooses the machines that one `plumb run` boots."""

import argparse
import configparser
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UsageError
from .firmware import firmware_files
from .machine import ACCELERATOR, ARCHES, Machine

# A name becomes that of a log file.
NAME = re.compile(r"\w[\w.+=-]{0,99}", re.ASCII)
KEYS = "arch", "cpu", "cpus", "qemu", "options"


@dataclass(frozen=True)
class Variant:
    name: str
    arch: str
    cpu: str | None = None
    cpu_count: int | None = None
    qemu: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    def apply(self, machine: Machine) -> Machine:
        return replace(
            machine, cpu=self.cpu,
            cpu_count=self.cpu_count or machine.cpu_count,
            extra_arguments=(*machine.extra_arguments, *self.qemu))


def cpu_counts(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9][0-9]{0,3}(, *[1-9][0-9]{0,3})*", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list of CPU counts from 1 to 9999")
    return [int(each) for each in text.split(",")]


def words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error}") from None


def accelerator(text: str) -> str:
    if not re.fullmatch(r"\w+(,\S+)?", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an accelerator, such as kvm or tcg")
    return text


def add_machine_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--cpu", metavar="[ARCH:]MODEL", action="append", default=[],
        help="QEMU's CPU model; if repeated, each is booted")
    command.add_argument(
        "--cpus", type=cpu_counts, metavar="N,...", action="extend",
        default=[], help="the number of CPUs; of several, each is booted")
    command.add_argument(
        "--accel", type=accelerator, metavar="NAME",
        help="QEMU's accelerator, such as kvm (default: tcg)")
    command.add_argument(
        "--firmware", type=firmware_files, metavar="CODE[,VARS]",
        help="UEFI firmware, as one file or as two banks of flash")
    command.add_argument(
        "--qemu", type=words, metavar="'ARGUMENTS'", action="extend",
        default=[], help="more for QEMU, as in --qemu='-m 8G'")
    command.add_argument(
        "--matrix", type=Path, metavar="FILE",
        help="boot each machine that this INI file describes")
    command.add_argument(
        "--logs", type=Path, metavar="DIR",
        help="save each machine's serial log there, as NAME.log")


def models_by_arch(models: list[str], arches: list[str]
                   ) -> dict[str, list[str]]:
    chosen: dict[str, list[str]] = {arch: [] for arch in arches}
    for text in models:
        arch, _, model = text.rpartition(":")
        if not model or model.isdigit():
            raise UsageError(f"--cpu={text} names no model; --cpus takes a "
                             "count, and the image's options follow --")
        if not arch and len(arches) > 1:
            raise UsageError(
                f"--cpu={text} needs one --arch, or the form ARCH:{text}")
        if arch and arch not in arches:
            raise UsageError(f"--cpu={text}: {arch} is not being booted")
        chosen[arch or arches[0]].append(model)
    return chosen


def product(base: Variant, models: list[str], counts: list[int]
            ) -> Iterator[Variant]:
    """A name tells what sets its machine apart from the others."""
    for model in dict.fromkeys(models or [""]):
        for count in dict.fromkeys(counts or [0]):
            name = base.name
            if len(models) > 1:
                name += "-" + re.sub(r"[^\w.+=-]", "_", model)
            if len(counts) > 1:
                name += f"-{count}cpu"
            yield replace(
                base, name=name, cpu=model or None, cpu_count=count or None)


def read_section(name: str, keys: Mapping[str, str]) -> list[Variant]:
    if not NAME.fullmatch(name):
        raise UsageError("a name takes letters, digits and _.+=-")
    if unknown := [key for key in keys if key not in KEYS]:
        raise UsageError(f"{unknown[0]} is not one of {', '.join(KEYS)}")
    if keys.get("arch") not in ARCHES:
        raise UsageError(f"arch must be {' or '.join(ARCHES)}")
    base = Variant(name, keys["arch"], qemu=tuple(words(keys.get("qemu", ""))),
                   options=tuple(words(keys.get("options", ""))))
    counts = cpu_counts(keys["cpus"]) if "cpus" in keys else []
    return list(product(base, keys.get("cpu", "").split(), counts))


def read_matrix(path: Path) -> list[Variant]:
    file = configparser.ConfigParser(
        interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        file.read_string(path.read_text("utf-8-sig"), str(path))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: save it as UTF-8") from None
    except configparser.Error as error:
        raise UsageError(" ".join(str(error).split())) from None

    variants = []
    for name in file.sections():
        try:
            variants += read_section(name, file[name])
        except (UsageError, argparse.ArgumentTypeError) as error:
            raise UsageError(f"{path}: [{name}]: {error}") from None
    return variants


def with_qemu_arguments(variant: Variant, arguments: argparse.Namespace
                        ) -> Variant:
    qemu = (*variant.qemu, *arguments.qemu)
    if arguments.firmware and any(
            each in ("-bios", "--bios", "-pflash") or "if=pflash" in each
            for each in qemu):
        raise UsageError("QEMU's arguments name firmware, and so does "
                         "--firmware: keep one")
    if not arguments.accel:
        return replace(variant, qemu=qemu)
    if ACCELERATOR.search(" ".join(qemu)):
        raise UsageError("QEMU's arguments name an accelerator, and so does "
                         "--accel: keep one")
    return replace(variant, qemu=("-accel", arguments.accel, *qemu))


def choose_variants(arguments: argparse.Namespace) -> list[Variant]:
    arches = list(dict.fromkeys(arguments.arch or ARCHES))
    if not arguments.matrix:
        variants = [
            variant
            for arch, models in models_by_arch(arguments.cpu, arches).items()
            for variant in product(Variant(arch, arch), models, arguments.cpus)
        ]
    elif arguments.cpu or arguments.cpus:
        raise UsageError("with --matrix, cpu and cpus belong in its file")
    else:
        variants = [each for each in read_matrix(arguments.matrix)
                    if each.arch in arches]
    if not variants:
        raise UsageError(
            f"{arguments.matrix} has no machine for {' or '.join(arches)}")

    names = [each.name for each in variants]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two machines are named {twice[0]}")
    if arguments.firmware and len({each.arch for each in variants}) > 1:
        raise UsageError("--firmware suits one architecture: choose it with "
                         "--arch")
    return [with_qemu_arguments(each, arguments) for each in variants]
