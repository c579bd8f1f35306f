"""Describes a machine as plain data, and gives QEMU's command line for it."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import NoEmulatorError, UsageError
from ..redact import redact_words

MIB = 1 << 20

WINDOW_BYTES = 2 * MIB
WINDOW_GRANT = "--bar=1af4:1110/2"
NVME_GRANT = "--device=1b36:0010"

# On a NIC's network: what DHCP gives the guest, and where its services are.
GUEST_ADDRESS = "10.0.2.15"
SERVICE_ADDRESS = "10.0.2.100"

# With counted instructions, each advances the guest's clocks by this much.
ICOUNT_SHIFT = 7
NS_PER_INSTRUCTION = 1 << ICOUNT_SHIFT

# Each of QEMU's ways to choose an accelerator.
ACCELERATOR = re.compile(
    r"(?:^| )--?(?:enable-kvm|"
    r"(?:accel +|(?:M|machine) +(?:\S+,)?accel=)(\w+))")


@dataclass(frozen=True)
class Platform:
    emulator_package: str
    board: str
    cpu: str
    firmware: Path
    firmware_package: str


PLATFORMS = {
    "x86_64": Platform(
        "qemu-system-x86", "q35", "max",
        Path("/usr/share/ovmf/OVMF.fd"), "ovmf"),
    # The architected pointer-authentication cipher is very slow to emulate.
    "aarch64": Platform(
        "qemu-system-arm", "virt", "max,pauth-impdef=on",
        Path("/usr/share/qemu-efi-aarch64/QEMU_EFI.fd"), "qemu-efi-aarch64"),
}
ARCHES = tuple(PLATFORMS)


def is_emulation(arguments: Sequence[str]) -> bool:
    """Whether, with these arguments, QEMU's own TCG runs the CPUs."""
    chosen = ACCELERATOR.search(" ".join(arguments))
    return not chosen or chosen[1] == "tcg"


def option_value(path: Path) -> str:
    """QEMU's option lists take a doubled comma for a comma."""
    return str(path).replace(",", ",,")


def shared_memory(name: str, path: Path) -> list[str]:
    return ["-object", f"memory-backend-file,id={name},share=on,"
            f"size={path.stat().st_size},mem-path={option_value(path)}"]


def ivshmem(name: str, path: Path, *properties: str) -> list[str]:
    """A device with that file behind its BAR 2."""
    return [*shared_memory(name, path), "-device",
            ",".join(["ivshmem-plain", f"memdev={name}", *properties])]


@dataclass(frozen=True)
class Nic:
    """A NIC on a network of its own, which reaches only what is listed."""

    model: str = "virtio-net-pci"
    mac: str = "52:54:00:12:34:56"
    # Pairs of a port on the host's loopback and the guest's port behind it.
    forwards: tuple[tuple[int, int], ...] = ()
    # Pairs of a port at SERVICE_ADDRESS and a command, which is started for
    # each connection and has it as standard input and output.
    services: tuple[tuple[int, str], ...] = ()
    # Where to record every frame, in pcap format.
    capture: Path | None = None
    network_options: tuple[str, ...] = ()
    device_options: tuple[str, ...] = ()

    def arguments(self, name: str) -> list[str]:
        network = [f"user,id={name},restrict=on", *self.network_options]
        network += [f"hostfwd=tcp:127.0.0.1:{host}-:{guest}"
                    for host, guest in self.forwards]
        network += [f"guestfwd=tcp:{SERVICE_ADDRESS}:{port}-cmd:"
                    + command.replace(",", ",,")
                    for port, command in self.services]
        device = [f"{self.model},netdev={name},mac={self.mac}",
                  *self.device_options]
        if self.model.startswith("virtio"):
            # Firmware has a driver of its own, which a ROM would displace.
            device.append("romfile=")
        arguments = ["-netdev", ",".join(network), "-device", ",".join(device)]
        if self.capture:
            arguments += [
                "-object", f"filter-dump,id={name}-dump,netdev={name},"
                f"file={option_value(self.capture)}"]
        return arguments


@dataclass(frozen=True)
class Machine:
    arch: str
    cpu: str | None = None
    cpu_count: int = 4
    # Enough for a whole aligned GiB of RAM, and so for the largest page.
    memory_mib: int = 4096
    board_options: tuple[str, ...] = ()
    # The file behind BAR 2 of an ivshmem device.
    window: Path | None = None
    nvme: bool = False
    # Without it x86 has no serial port, and arm64 one that leads nowhere.
    uart: bool = True
    nics: tuple[Nic, ...] = ()
    # Another firmware than edk2, as one file.
    bios: Path | None = None
    # Firmware's code and its variables, in place of the usual single file.
    flash: tuple[Path, Path] | None = None
    count_instructions: bool = False
    extra_arguments: tuple[str, ...] = ()

    def emulator(self) -> str:
        name = f"qemu-system-{self.arch}"
        if not shutil.which(name):
            raise NoEmulatorError(
                f"{name} is missing: install the Debian package "
                f"{PLATFORMS[self.arch].emulator_package}")
        return name

    def firmware(self) -> Path:
        platform = PLATFORMS[self.arch]
        variable = f"PLUMB_FIRMWARE_{self.arch.upper()}"
        path = Path(os.environ.get(variable, platform.firmware))
        if not path.is_file():
            raise UsageError(
                f"{path} is missing: install the Debian package "
                f"{platform.firmware_package}, or set {variable}")
        return path

    def firmware_arguments(self) -> list[str]:
        if not self.flash:
            return ["-bios", str(self.bios or self.firmware())]
        code, variables = map(option_value, self.flash)
        return ["-drive", f"if=pflash,format=raw,readonly=on,file={code}",
                "-drive", f"if=pflash,format=raw,snapshot=on,file={variables}"]

    def devices(self) -> list[str]:
        arguments = []
        if self.window:
            arguments += ivshmem("window", self.window)
        if self.nvme:
            arguments += [
                "-device", "pcie-root-port,id=nvme-port,chassis=1",
                "-blockdev",
                f"null-co,node-name=nvme-disk,read-zeroes=on,size={64 * MIB}",
                "-device",
                "nvme,bus=nvme-port,serial=plumb,drive=nvme-disk,"
                "cmb_size_mb=16"]
        for index, nic in enumerate(self.nics):
            arguments += nic.arguments(f"net{index}")
        return arguments

    @property
    def is_emulated(self) -> bool:
        return is_emulation(self.extra_arguments)

    def cpu_arguments(self) -> list[str]:
        """QEMU uses the first accelerator that works, so TCG must yield."""
        chosen = ACCELERATOR.search(" ".join(self.extra_arguments))
        model = PLATFORMS[self.arch].cpu
        if not self.is_emulated:
            # The model's properties are TCG's.
            model = model.partition(",")[0]
        return [*(() if chosen else ("-accel", "tcg")),
                "-cpu", self.cpu or model]

    def command(self, boot: Sequence[str]) -> list[str]:
        """The serial port is on standard input and output."""
        platform = PLATFORMS[self.arch]
        command = [
            self.emulator(), "-nodefaults", "-no-user-config", "-nic", "none",
            "-display", "none", "-no-reboot",
            "-serial", "stdio" if self.uart else "none",
            "-machine", ",".join([platform.board, *self.board_options]),
            *self.cpu_arguments(),
            "-smp", str(self.cpu_count), "-m", f"{self.memory_mib}M",
            *self.firmware_arguments()]
        if self.count_instructions:
            command += ["-icount", f"shift={ICOUNT_SHIFT},sleep=off"]
        return [*command, *self.devices(), *boot, *self.extra_arguments]


def create_window(folder: Path) -> Path:
    path = folder / "window"
    path.write_bytes(bytes(WINDOW_BYTES))
    return path


def join_options(options: Sequence[str]) -> str:
    """One command line, from which the image gets these options back."""
    for option, shown in zip(options, redact_words(options)):
        if '"' in option or not (option.isascii() and option.isprintable()):
            raise UsageError(
                f"{shown!r}: an image option must be printable ASCII "
                "without double quotes")
    return " ".join(f'"{each}"' if " " in each else each for each in options)


def boot_directly(image: Path, options: Sequence[str]) -> list[str]:
    """Firmware starts the image at once, with these as its LoadOptions."""
    append = ["-append", join_options(options)] if options else []
    return ["-kernel", str(image), *append]


def boot_from_disk(disk: Path) -> list[str]:
    return [
        "-drive", f"if=none,id=boot,format=raw,file={option_value(disk)}",
        "-device", "virtio-blk-pci,drive=boot",
        "-boot", "menu=on,splash-time=0"]
