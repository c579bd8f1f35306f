"""A FAT disk image, written and read with mtools."""

import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

DISK_BYTES = 32 << 20
TOOL_SECONDS = 30

# What the boot manager starts from a disk that it has no entry for.
DEFAULT_LOADERS = {
    "x86_64": "EFI/BOOT/BOOTX64.EFI",
    "aarch64": "EFI/BOOT/BOOTAA64.EFI",
}


class Disk:
    """Names are relative to the root, with forward slashes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("wb") as file:
            file.truncate(DISK_BYTES)
        self._mtools("mformat", "-T", str(DISK_BYTES // 512), "-h", "64",
                     "-s", "32", "::")

    def _mtools(self, tool: str, *arguments: str, data: bytes = b"") -> bytes:
        process = subprocess.run(
            [tool, "-i", self.path, *arguments], input=data,
            capture_output=True, timeout=TOOL_SECONDS, start_new_session=True)
        if process.returncode != 0:
            raise OSError(
                f"{tool} {' '.join(arguments)} exited with status "
                f"{process.returncode}: {process.stderr.decode().strip()}")
        return process.stdout

    def _entries(self) -> list[str]:
        # mdir fails on an empty disk; minfo tells that from a broken one.
        try:
            listing = self._mtools("mdir", "-/", "-b", "::")
        except OSError:
            self._mtools("minfo", "::")
            return []
        return [line.removeprefix("::/")
                for line in listing.decode().splitlines()]

    def files(self) -> list[str]:
        return sorted(
            name for name in self._entries() if not name.endswith("/"))

    def read(self, name: str) -> bytes:
        return self._mtools("mcopy", f"::/{name}", "-")

    def write(self, name: str, data: bytes) -> None:
        existing = {entry.upper() for entry in self._entries()}
        for folder in reversed(PurePosixPath(name).parents[:-1]):
            if f"{folder}/".upper() not in existing:
                self._mtools("mmd", f"::/{folder}")
        self._mtools("mcopy", "-o", "-", f"::/{name}", data=data)

    def partitioned(self) -> Path:
        """A copy inside an MBR's one partition, which U-Boot insists on."""
        entry = struct.pack("<B3xB3xII", 0x80, 0xef, 1, DISK_BYTES // 512)
        copy = self.path.with_suffix(".mbr")
        copy.write_bytes(bytes(446) + entry.ljust(64, b"\0") + b"\x55\xaa"
                         + self.path.read_bytes())
        return copy

    def write_startup(self, commands: Sequence[str]) -> None:
        """The shell runs these from this disk's root, then powers off."""
        lines = ["@echo -off", "fs0:", *commands, "reset -s", ""]
        self.write("startup.nsh", "\r\n".join(lines).encode())
