"""Gives a machine the firmware that --firmware names."""

import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path

from .machine import MIB, Machine

# Each bank of arm64's board has this size, and QEMU wants a file to fill it.
# On x86-64 the files' sizes place the code, so padding would break it.
BANK_BYTES = {"aarch64": 64 * MIB}


def firmware_files(text: str) -> list[Path]:
    names = [text] if os.path.isfile(text) else text.split(",")
    if len(names) > 2 or not all(names):
        raise argparse.ArgumentTypeError(f"{text!r} is not CODE or CODE,VARS")
    for name in names:
        if not os.path.isfile(name):
            raise argparse.ArgumentTypeError(f"{name} is not a file")
    return [Path(name).absolute() for name in names]


def copy_to_bank(source: Path, bank: Path, arch: str) -> Path:
    shutil.copyfile(source, bank)
    os.truncate(bank, max(bank.stat().st_size, BANK_BYTES.get(arch, 0)))
    return bank


def with_firmware(machine: Machine, files: list[Path], folder: Path
                  ) -> Machine:
    """One file is a ROM. Two are flash, of which the machine gets copies."""
    if len(files) == 1:
        return replace(machine, bios=files[0])
    return replace(machine, flash=(
        copy_to_bank(files[0], folder / "code.fd", machine.arch),
        copy_to_bank(files[1], folder / "vars.fd", machine.arch)))
