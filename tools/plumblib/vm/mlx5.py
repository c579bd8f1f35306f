"""Attaches the mlx5 model to a machine, and reads what it reports."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UsageError
from ..images import default_folder
from ..log.ktap import Verdict
from .machine import (MIB, WINDOW_GRANT, Machine, ivshmem, option_value,
                      shared_memory)
from .run import Conclusion

PLUGIN = "mlx5-model.so"
BAR_BYTES = 4 * MIB
DEVICE_ID = "mlx5-model"
# Both are ivshmem devices, so only an address tells them apart.
MODEL_SLOT, WINDOW_SLOT = "10.0", "11.0"
MODEL_GRANT = f"--bind=00:{MODEL_SLOT}/2:mlx5"
END = "end: "


def mode(text: str) -> str:
    if not re.fullmatch(
            r"combining|splitting|silent|flaky:(0|0?\.[0-9]+|1(\.0+)?)", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not combining, splitting, silent, or flaky:P with "
            "P from 0 to 1")
    return text


def find_plugin(images: Path) -> Path:
    for folder in images, default_folder():
        for path in folder / "host" / PLUGIN, folder / PLUGIN:
            if path.is_file():
                return path.absolute()
    raise UsageError(f"{images / 'host' / PLUGIN} does not exist: run make")


def with_model_grant(options: Sequence[str]) -> list[str]:
    window = f"--bar=00:{WINDOW_SLOT}/2"
    return [MODEL_GRANT,
            *(each.replace(WINDOW_GRANT, window) for each in options)]


@dataclass(frozen=True)
class Model:
    """One boot's model. `folder` needs a path short enough for a socket."""

    mode: str
    plugin: Path
    image: Path
    folder: Path

    def _create(self, name: str, size: int) -> Path:
        with open(self.folder / name, "wb") as file:
            file.truncate(size)
        return self.folder / name

    def attach(self, machine: Machine) -> Machine:
        """The model takes QEMU's one gdb stub for itself."""
        files = {"image": self.image,
                 "ram": self._create("ram", machine.memory_mib * MIB),
                 "bar": self._create("bar", BAR_BYTES),
                 "report": self._create("report", 0),
                 "gdb": self.folder / "gdb"}
        window = (ivshmem("window", machine.window, f"addr={WINDOW_SLOT}")
                  if machine.window else [])
        return replace(
            machine, window=None,
            board_options=(*machine.board_options, "memory-backend=ram"),
            extra_arguments=(
                *machine.extra_arguments, *shared_memory("ram", files["ram"]),
                *ivshmem("mlx5-bar", files["bar"], f"addr={MODEL_SLOT}",
                         f"id={DEVICE_ID}"), *window,
                "-chardev", "socket,id=mlx5-stub,server=on,wait=off,"
                f"path={option_value(files['gdb'])}",
                "-gdb", "chardev:mlx5-stub",
                "-plugin", ",".join([
                    f"file={option_value(self.plugin)}", f"mode={self.mode}",
                    f"device={DEVICE_ID}",
                    *(f"{key}={option_value(path)}"
                      for key, path in files.items())])))

    def objections(self) -> list[str]:
        """Its complaints and leaks. Call it once QEMU has exited."""
        lines = (self.folder / "report").read_text().splitlines()
        if lines and lines[-1].startswith(END):
            return lines[:-1]
        return [*lines, "QEMU ended before the model had looked for leaks"]

    def judge(self, conclusion: Conclusion) -> Conclusion:
        """A run to which the model objects has not passed."""
        if not (objections := self.objections()):
            return conclusion
        return replace(
            conclusion, verdict=max(conclusion.verdict, Verdict.FAILED),
            notes=tuple(f"mlx5 model: {each}" for each in objections),
            detail=f"{conclusion.detail}; the mlx5 model objects")
