"""Finds the images, in a checkout or an installation."""

from pathlib import Path

from .errors import UsageError


def default_folder() -> Path:
    home = Path(__file__).resolve().parent.parent
    is_checkout = (home / "build" / "image.mk").exists()
    return home.parent / "build" if is_checkout else home


def find_image(folder: Path, arch: str) -> Path:
    image = folder / arch / "plumb.efi"
    if not image.is_file():
        raise UsageError(
            f"{image} does not exist: run make, or name a folder with "
            "--images")
    return image
