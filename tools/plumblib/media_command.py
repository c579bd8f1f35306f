"""`plumb media`: boot media with a lab's own configuration and key."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import media
from .errors import UsageError
from .files import replacing
from .images import default_folder, find_image

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
# What the boot manager starts from a disk that it has no entry for.
DEFAULT_LOADERS = {
    "x86_64": "EFI/BOOT/BOOTX64.EFI",
    "aarch64": "EFI/BOOT/BOOTAA64.EFI",
}
NOTICES = "LICENSE", "THIRD-PARTY-NOTICES"
CONFIG = "EFI/BOOT/plumb.cfg"
USB_IMAGE = "plumb-usb.img"
WRITERS = {USB_IMAGE: media.write_usb, "plumb.iso": media.write_iso}
# OVMF keeps its variables in this file when it has no flash.
FIRMWARE_VARIABLES = "NvVars"


def copy_help(page: Path, loader: Path) -> None:
    """The shell wants the command's name on the file and in its title."""
    text = page.read_bytes().decode("utf-16-le")
    loader.with_suffix(".man").write_bytes(
        text.replace(".TH plumb", f".TH {loader.stem}").encode("utf-16-le"))


def gather(arguments: argparse.Namespace, tree: Path) -> None:
    for arch, name in DEFAULT_LOADERS.items():
        image, loader = find_image(arguments.images, arch), tree / name
        loader.parent.mkdir(parents=True, exist_ok=True)
        if arguments.key:
            media.call("sbsign", "--key", arguments.key, "--cert",
                       arguments.cert, "--output", loader, image.resolve())
        else:
            shutil.copyfile(image, loader)
        if image.with_suffix(".man").is_file():
            copy_help(image.with_suffix(".man"), loader)
    shutil.copyfile(arguments.config, tree / CONFIG)
    for name in NOTICES:
        if (arguments.images / name).is_file():
            shutil.copyfile(arguments.images / name, tree / name)


def check_holds_no_logs(image: Path) -> None:
    """A machine that boots from the image saves its logs there."""
    if not image.exists() or (image.is_file() and not image.stat().st_size):
        return
    advice = "move it away, or name another folder"
    own = {name.lower() for name in (
        CONFIG, FIRMWARE_VARIABLES, *NOTICES, *DEFAULT_LOADERS.values(),
        *(str(Path(each).with_suffix(".man"))
          for each in DEFAULT_LOADERS.values()))}
    try:
        others = [name for name in media.files_on_usb(image)
                  if name.lower() not in own]
    except OSError:
        raise UsageError(
            f"{image} is not an image that Plumb made: {advice}") from None
    if others:
        raise UsageError(
            f"{image} holds {others[0]}, which would be lost: {advice}")


def check(arguments: argparse.Namespace) -> None:
    if bool(arguments.key) != bool(arguments.cert):
        raise UsageError("signing needs both --key and --cert")
    for path in arguments.config, arguments.key, arguments.cert:
        if path and not path.is_file():
            raise UsageError(f"{path} is not a file")
    if arguments.folder.exists() and not arguments.folder.is_dir():
        raise UsageError(f"{arguments.folder} is not a folder")
    if (arguments.key
            and arguments.folder.resolve() == arguments.images.resolve()):
        raise UsageError("the signed images would replace the unsigned ones: "
                         "name another folder")
    check_holds_no_logs(arguments.folder / USB_IMAGE)


def make_media(arguments: argparse.Namespace) -> None:
    check(arguments)
    # Nothing reaches the folder until everything has been made.
    with tempfile.TemporaryDirectory(prefix="plumb-") as scratch:
        tree = Path(scratch, "tree")
        gather(arguments, tree)
        made = {name: Path(scratch, name) for name in WRITERS}
        for name, write in WRITERS.items():
            write(made[name], tree)
        if arguments.key:
            made |= {f"{arch}/plumb.efi": tree / name
                     for arch, name in DEFAULT_LOADERS.items()}
        for name, path in made.items():
            (arguments.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(arguments.folder / name) as draft:
                shutil.copyfile(path, draft)
            print(arguments.folder / name)


def add_media_command(add_parser: Callable[..., argparse.ArgumentParser]
                      ) -> None:
    parser = add_parser(
        "media", help="make a USB image and an ISO, signed if you wish",
        description=f"Writes {' and '.join(WRITERS)}, which each boot on "
        "both architectures. With a key it signs their images for Secure "
        "Boot, and writes those as ARCH/plumb.efi too.", allow_abbrev=False)
    parser.add_argument("folder", type=Path, metavar="FOLDER",
                        help="where to write")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", default=SAMPLES / "plumb.cfg",
        help="the media's plumb.cfg (default: a sample that sets nothing)")
    parser.add_argument("--key", type=Path, metavar="FILE",
                        help="a private RSA key, in PEM form")
    parser.add_argument("--cert", type=Path, metavar="FILE",
                        help="its certificate, in PEM form")
    parser.add_argument(
        "--images", type=Path, metavar="DIR", default=default_folder(),
        help="holds ARCH/plumb.efi (default: %(default)s)")
    parser.set_defaults(perform=make_media)
