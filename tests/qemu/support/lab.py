"""Boots one architecture's image in each of the ways that users do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plumblib.images import find_image
from plumblib.log.ktap import Report
from plumblib.vm.known import known_options
from plumblib.vm.machine import (Machine, boot_directly, boot_from_disk,
                                 create_window)

from .disk import Disk
from .guest import Guest

# For a test that wants a whole run, but not for the sake of these suites.
SKIP_SLOW = "--skip=mm.rules,mm.shootdown,mm.spaces,order.*"


class Lab:
    """Keyword arguments are fields of Machine. By default it has the devices
    of `plumb run`, but nothing is granted."""

    def __init__(self, arch: str, build: Path, folder: Path) -> None:
        self.arch = arch
        self.image = find_image(build, arch)
        self.elf = self.image.with_suffix(".elf")
        self.folder = folder
        self.window = create_window(folder)
        self.guests: list[Guest] = []

    def close(self) -> None:
        for guest in self.guests:
            guest.close()

    def _start(self, boot: Sequence[str], fields: dict[str, Any]) -> Guest:
        fields = {"window": self.window, "nvme": True, **fields}
        self.guests.append(Guest(Machine(self.arch, **fields), boot))
        return self.guests[-1]

    def boot(self, *options: str, image: Path | None = None, **fields: Any
             ) -> Guest:
        """Starts the image directly, with these options. Unless it is
        another image, QEMU's own faults are known to it."""
        if not image:
            options = (*known_options(self.arch, options), *options)
        return self._start(boot_directly(image or self.image, options), fields)

    def run_to_end(self, *options: str, **fields: Any) -> Guest:
        """Boots directly, and waits for the verdict and the power-off."""
        guest = self.boot(*options, "--finish=poweroff", **fields)
        guest.wait_for_report()
        guest.wait_for_exit()
        return guest

    def run(self, *options: str, **fields: Any) -> Report:
        return self.run_to_end(*options, **fields).report

    def make_disk(self, image_name: str = "plumb.efi") -> Disk:
        disk = Disk(self.folder / "disk.img")
        disk.write(image_name, self.image.read_bytes())
        return disk

    def boot_disk(self, disk: Disk, **fields: Any) -> Guest:
        """Leaves it to the boot manager, which falls back on the shell."""
        return self._start(boot_from_disk(disk.path), fields)

    def boot_devices(self, arguments: Sequence[str], **fields: Any) -> Guest:
        """Leaves it to the boot manager, with these arguments for QEMU."""
        return self._start(
            [*arguments, "-boot", "menu=on,splash-time=0"], fields)

    def boot_network(self, **fields: Any) -> Guest:
        """Leaves it to the boot manager, with no disk."""
        return self.boot_devices([], **fields)

    def boot_shell(self, disk: Disk, commands: Sequence[str], **fields: Any
                   ) -> Guest:
        """Has the UEFI shell run the commands, then power off."""
        disk.write_startup(commands)
        guest = self.boot_disk(disk, **fields)
        # Any key but Escape cuts the shell's five-second countdown short.
        guest.wait_for("UEFI Interactive Shell")
        guest.qemu.send(" ")
        return guest
