"""Prepares a boot with the user's own command, which /bin/sh runs.

A placeholder becomes a reference to a variable, so the shell never takes a
path or an option for syntax.
"""

import argparse
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import media
from ..errors import UsageError
from ..images import default_folder, find_image
from ..media_command import CONFIG, DEFAULT_LOADERS
from ..redact import redact_words
from .machine import ARCHES, is_emulation, join_options

PLACEHOLDER = re.compile(r"\{(image|options|disk)\}")
# A placeholder, or what affects the shell's reading of one.
PIECE = re.compile(r"\{(?:image|options|disk)\}|\$[({]|.", re.DOTALL)
QEMU = re.compile(rf"qemu-system-({'|'.join(ARCHES)})\b")
HOST_ARCHES = {"amd64": "x86_64", "arm64": "aarch64"}
# These describe the QEMU that `plumb run` would have started.
QEMU_FLAGS = ("accel", "firmware", "cpu", "cpus", "qemu", "matrix", "mlx5",
              "gdb")
OPTION = re.compile(r"--([a-z][a-z0-9-]*)(?:=([ -~]*))?")
SYNTAX_SECONDS = 30


def variable(placeholder: str) -> str:
    return f"PLUMB_{placeholder.upper()}"


def in_context(template: str) -> Iterator[tuple[str, str]]:
    """Each piece, and the innermost quote, bracket or comment that is open.
    That is a backslash for a piece which one escapes."""
    opened, previous = [""], " "
    for piece in PIECE.findall(template):
        inside = opened[-1]
        yield piece, inside
        if inside in ("'", "#", "\\"):
            if inside == "\\" or piece == {"'": "'", "#": "\n"}[inside]:
                opened.pop()
        elif piece == {'"': '"', "`": "`", "(": ")", "$(": ")"}.get(inside):
            opened.pop()
        elif piece in ("\\", '"', "`", "$(") or (inside != '"' and (
                piece in ("'", "(") or (piece == "#" and previous.isspace()))):
            opened.append(piece)
        previous = piece


@dataclass(frozen=True)
class OwnCommand:
    template: str
    script: str
    placeholders: frozenset[str]

    @property
    def takes_options(self) -> bool:
        return not self.placeholders.isdisjoint({"options", "disk"})

    @property
    def emulator(self) -> str | None:
        """The program, if the command plainly is one QEMU that uses TCG."""
        try:
            program, *words = shlex.split(self.template)
        except ValueError:
            return None
        # A variable or a file may choose another accelerator.
        is_plain = not re.search(r"[$`]|-readconfig", self.template)
        is_qemu = QEMU.fullmatch(Path(program).name)
        return program if is_plain and is_qemu and is_emulation(
            words) else None

    def prepare(self, images: Path, arch: str, options: Sequence[str],
                folder: Path) -> tuple[list[str], dict[str, str]]:
        """The words to start, and what to add to their environment."""
        values = {}
        if "image" in self.placeholders:
            values["image"] = str(find_image(images, arch).absolute())
        if "options" in self.placeholders:
            values["options"] = join_options(options)
        if "disk" in self.placeholders:
            values["disk"] = str(make_disk(
                find_image(images, arch), arch, options, folder))
        return ["/bin/sh", "-c", self.script], {
            variable(name): value for name, value in values.items()}


def own_command(template: str) -> OwnCommand:
    if not template.strip():
        raise argparse.ArgumentTypeError("the command is empty")
    script, placeholders = "", set()
    for piece, inside in in_context(template):
        if (match := PLACEHOLDER.fullmatch(piece)) and inside not in (
                "#", "\\"):
            placeholders.add(match[1])
            # This form gives one word both inside and outside double quotes.
            piece = '${%(name)s+"$%(name)s"}' % {"name": variable(match[1])}
            if inside == "'":
                piece = f"'{piece}'"
        script += piece
    return OwnCommand(template, script, frozenset(placeholders))


def config_line(option: str, shown: str) -> str:
    """Quotes keep the value's spaces and any #."""
    match = OPTION.fullmatch(option)
    if not match or match[1] == "config":
        raise UsageError(
            f"{shown!r} cannot go in the plumb.cfg of {{disk}}, which takes "
            "--NAME or --NAME=VALUE in printable ASCII, and no --config")
    if match[2] is None:
        return f"{match[1]}\n"
    for quote in "\"'":
        if quote not in match[2]:
            return f"{match[1]}={quote}{match[2]}{quote}\n"
    raise UsageError(f"{shown!r}: in the plumb.cfg of {{disk}}, a value "
                     "cannot have both kinds of quotes")


def make_disk(image: Path, arch: str, options: Sequence[str], folder: Path
              ) -> Path:
    tree, disk = folder / "tree", folder.absolute() / "disk.img"
    (tree / CONFIG).parent.mkdir(parents=True)
    (tree / CONFIG).write_text(
        "".join(map(config_line, options, redact_words(options))))
    shutil.copyfile(image, tree / DEFAULT_LOADERS[arch])
    media.write_usb(disk, tree)
    return disk


def choose_arch(command: OwnCommand, given: Sequence[str]) -> str:
    """That of --arch, or else of the command's QEMU, or else the host's."""
    host = HOST_ARCHES.get(platform.machine(), platform.machine())
    arches = set[str](given or QEMU.findall(command.template) or [host])
    if len(arches) > 1 or not arches <= set(ARCHES):
        raise UsageError("--command boots one image: choose it with --arch")
    return arches.pop()


def check_syntax(command: OwnCommand) -> None:
    """Otherwise a typing mistake would look like a machine that is broken."""
    result = subprocess.run(
        ["/bin/sh", "-n", "-c", command.script], stdin=subprocess.DEVNULL,
        capture_output=True, text=True, errors="replace",
        timeout=SYNTAX_SECONDS)
    if result.returncode != 0:
        # Later lines may quote the command, and so a token.
        reason = result.stderr.partition("\n")[0]
        raise UsageError(f"--command: {reason}")


def check_applies(arguments: argparse.Namespace, options: Sequence[str]
                  ) -> None:
    """Refuses whatever the command would never receive."""
    command: OwnCommand = arguments.own_command
    for name in QEMU_FLAGS:
        if getattr(arguments, name) not in (None, []):
            raise UsageError(f"--{name} does not apply to --command, which "
                             "describes the whole machine")
    if options and not command.takes_options:
        raise UsageError("the options after -- would not reach the image: "
                         "put {options} or {disk} in --command")
    if (command.placeholders.isdisjoint({"image", "disk"})
            and arguments.images.resolve() != default_folder().resolve()):
        raise UsageError("no image of --images would be booted: put {image} "
                         "or {disk} in --command")
    check_syntax(command)
