"""Packs a folder into a USB image or an ISO that UEFI firmware boots.

The same files give the same bytes, whenever and wherever they are packed.
"""

import os
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

from .errors import UsageError

PACKAGES = {"mformat": "mtools", "mmd": "mtools", "mcopy": "mtools",
            "mdir": "mtools", "xorriso": "xorriso", "sbsign": "sbsigntool"}
# Long enough for someone to type a key's pass phrase.
TOOL_SECONDS = 300
DEFAULT_EPOCH = "946684800"
LABEL = "PLUMB"

SECTOR_BYTES = 512
HEADS, TRACK_SECTORS = 64, 32
MIB_SECTORS = HEADS * TRACK_SECTORS
USB_SECTORS = 64 * MIB_SECTORS
PARTITION_START = MIB_SECTORS
# Not an EFI system partition, which desktops hide along with its logs.
PARTITION_FAT32 = 0x0c
ISO_BOOT_IMAGE = "efiboot.img"


def epoch() -> str:
    return os.environ.get("SOURCE_DATE_EPOCH") or DEFAULT_EPOCH


def call(tool: str, *arguments: str | Path | int) -> str:
    if not shutil.which(tool):
        raise UsageError(
            f"{tool} is missing: install the Debian package {PACKAGES[tool]}")
    environment = {
        **os.environ, "TZ": "UTC", "LC_ALL": "C", "MTOOLSRC": os.devnull,
        "SOURCE_DATE_EPOCH": epoch()}
    try:
        process = subprocess.run(
            [tool, *map(str, arguments)], env=environment, text=True,
            errors="replace", capture_output=True, timeout=TOOL_SECONDS)
    except subprocess.TimeoutExpired:
        raise OSError(f"{tool} still ran after {TOOL_SECONDS} s") from None
    if process.returncode != 0:
        raise OSError(f"{tool} exited with status {process.returncode}: "
                      f"{process.stderr.strip()}")
    return process.stdout


def files_in(tree: Path) -> list[Path]:
    return sorted(each for each in tree.rglob("*") if each.is_file())


def serial_number(tree: Path) -> int:
    """From the contents, so that different media can be told apart."""
    return zlib.crc32(b"".join(map(Path.read_bytes, files_in(tree))))


def write_fat(image: Path, tree: Path, start: int, end: int, *options: str
              ) -> None:
    """Makes a file of `end` sectors, with a volume from `start` on."""
    with image.open("wb") as file:
        file.truncate(end * SECTOR_BYTES)
    volume = f"{image}@@{start * SECTOR_BYTES}"
    call("mformat", "-i", volume, "-T", end - start, "-H", start, "-h", HEADS,
         "-s", TRACK_SECTORS, "-v", LABEL, "-N", f"{serial_number(tree):08x}",
         *options, "::")
    # One by one, as a recursive copy takes the host's order of entries.
    for path in sorted(tree.rglob("*")):
        name = f"::/{path.relative_to(tree)}"
        if path.is_dir():
            call("mmd", "-i", volume, name)
        else:
            call("mcopy", "-i", volume, path, name)


def cylinder_head_sector(sector: int) -> bytes:
    """For the first 256 cylinders, which are all that the image has."""
    cylinder, rest = divmod(sector, HEADS * TRACK_SECTORS)
    return bytes([rest // TRACK_SECTORS, rest % TRACK_SECTORS + 1, cylinder])


def write_usb(image: Path, tree: Path) -> None:
    """With an MBR: a GPT's backup would be misplaced on a larger stick."""
    write_fat(image, tree, PARTITION_START, USB_SECTORS, "-F", "-c", "1")
    with image.open("r+b") as file:
        file.write(struct.pack(
            "<440xI2xB3sB3sII48xH", serial_number(tree), 0x80,
            cylinder_head_sector(PARTITION_START), PARTITION_FAT32,
            cylinder_head_sector(USB_SECTORS - 1), PARTITION_START,
            USB_SECTORS - PARTITION_START, 0xaa55))


def files_on_usb(image: Path) -> list[str]:
    """OSError unless it has a volume where write_usb() puts one."""
    listing = call("mdir", "-i", f"{image}@@{PARTITION_START * SECTOR_BYTES}",
                   "-/", "-a", "-b", "::")
    return [name.removeprefix("::/") for name in listing.splitlines()
            if not name.endswith("/")]


def write_iso(image: Path, tree: Path) -> None:
    """Firmware reads the FAT volume inside; desktops see the same files."""
    used = sum(each.stat().st_size for each in files_in(tree)) // SECTOR_BYTES
    boot = image.with_name(ISO_BOOT_IMAGE)
    write_fat(boot, tree, 0, (used // MIB_SECTORS + 2) * MIB_SECTORS)
    call("xorriso", "-no_rc", "-as", "mkisofs", "-quiet", "-r", "-J",
         "-V", LABEL, "-e", ISO_BOOT_IMAGE, "-no-emul-boot", "-o", image,
         "--set_all_file_dates", f"@{epoch()}", tree, boot)
    boot.unlink()
