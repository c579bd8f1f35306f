"""Finds the images and their version, in a checkout or an installation."""

from pathlib import Path

from .errors import UsageError

HOME = Path(__file__).resolve().parent.parent


def is_checkout() -> bool:
    return (HOME / "build" / "image.mk").exists()


def default_folder() -> Path:
    return HOME.parent / "build" if is_checkout() else HOME


def version() -> str:
    """The Makefile's, which a release keeps in a file of its own."""
    if not is_checkout():
        return (HOME / "VERSION").read_text().strip()
    makefile = (HOME.parent / "Makefile").read_text()
    return makefile.partition("\nVERSION := ")[2].partition("\n")[0]


def find_image(folder: Path, arch: str) -> Path:
    image = folder / arch / "plumb.efi"
    if not image.is_file():
        raise UsageError(
            f"{image} does not exist: run make, or name a folder with "
            "--images")
    return image
