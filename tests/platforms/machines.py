"""How to start the image on each kind of platform."""

import abc
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from plumblib import media
from plumblib.vm import known
from plumblib.vm.machine import (
    PLATFORMS, Machine, boot_directly, create_window, join_options)

from .archive import TOOL_SECONDS, Packages, Root

QEMU = Packages("sid", ("qemu-system-x86", "qemu-system-arm", "ovmf",
                        "qemu-efi-aarch64"))
BOCHS = Packages("sid", ("bochs", "bochs-sdl", "vgabios"))
LINUX = {
    arch: Packages("trixie", (f"linux-image-{name}", "busybox-static",
                              PLATFORMS[arch].emulator_package), name)
    for arch, name in (("x86_64", "amd64"), ("aarch64", "arm64"))}

KVM_MODULES = {"x86_64": ("irqbypass", "ccp", "kvm", "kvm-amd"), "aarch64": ()}
QEMU_ROMS = ("kvmvapic.bin", "linuxboot_dma.bin")


@dataclass(frozen=True)
class Boot:
    image: Path
    options: Sequence[str]
    cache: Path
    # An empty folder that outlasts the run.
    folder: Path


class Host(abc.ABC):
    arch: str

    @abc.abstractmethod
    def command(self, boot: Boot) -> list[str]:
        """Its standard output is the serial port."""

    @abc.abstractmethod
    def versions(self, cache: Path) -> dict[str, str]:
        """Of the packages that matter, by a short name."""

    def qemu_version(self, cache: Path) -> str:
        """Of the QEMU that emulates the CPUs, such as 7.2; or empty."""
        return ""


def unpacked_qemu_version(cache: Path, arch: str) -> str:
    """Debian's is such as 1:11.1.3+ds-1."""
    version = QEMU.unpack(cache).versions[PLATFORMS[arch].emulator_package]
    return ".".join(version.rpartition(":")[2].split(".")[:2])


def unpacked_qemu(root: Root, arch: str) -> list[str]:
    return ["env", f"QEMU_MODULE_DIR={root.libraries}/qemu",
            *root.command(f"qemu-system-{arch}"),
            "-L", str(root.path / "usr/share/qemu"),
            "-L", str(root.path / "usr/share/seabios")]


@dataclass(frozen=True)
class CurrentQemu(Host):
    """With firmware that runs no code from data, and guards page zero."""

    arch: str

    def command(self, boot: Boot) -> list[str]:
        root = QEMU.unpack(boot.cache)
        is_x86 = self.arch == "x86_64"
        name = "OVMF" if is_x86 else "AAVMF"
        size = "_4M" if is_x86 else ""
        machine = Machine(
            self.arch, cpu_count=2, window=create_window(boot.folder),
            board_options=("smm=on",) if is_x86 else ("gic-version=3",),
            flash=(root.one(f"usr/share/{name}/{name}_CODE{size}.secboot."
                            "strictnx.fd"),
                   root.one(f"usr/share/{name}/{name}_VARS{size}.fd")),
            extra_arguments=(
                "-global", "driver=cfi.pflash01,property=secure,value=on"
            ) if is_x86 else ())
        command = machine.command(boot_directly(boot.image, boot.options))
        return [*unpacked_qemu(root, self.arch), *command[1:]]

    def versions(self, cache: Path) -> dict[str, str]:
        versions = QEMU.unpack(cache).versions
        return {"QEMU": versions[PLATFORMS[self.arch].emulator_package],
                "edk2": versions[PLATFORMS[self.arch].firmware_package]}

    def qemu_version(self, cache: Path) -> str:
        return unpacked_qemu_version(cache, self.arch)


BOCHSRC = """\
memory: guest=512, host=512
romimage: file="{firmware}", address={address:#x}
vgaromimage: file="{vga_rom}"
fw_cfg: enabled=1
cpu: {model}, count=2, ips=50000000, reset_on_triple_fault=0
pci: enabled=1, chipset=i440fx, slot1=voodoo
vga: extension=voodoo
voodoo: enabled=1, model=banshee
ata0-master: type=disk, path="{disk}", mode=flat
com1: enabled=1, mode=file, dev=/dev/stdout
display_library: sdl2
sound: driver=dummy
speaker: enabled=0
clock: sync=none
panic: action=fatal
log: "{log}"
"""
# The card's memory repeats every 2 KiB until it is told to be linear.
BOCHS_SCRIPT = """\
mm 00020004 0003 -w 2 -PCI -n
mm 8200000C 1FFF -w 4 -MMIO -n
fs0:\\plumb.efi
"""


@dataclass(frozen=True)
class Bochs(Host):
    model: str
    without: str = ""
    arch = "x86_64"

    def command(self, boot: Boot) -> list[str]:
        root = BOCHS.unpack(boot.cache)
        tree, disk = boot.folder / "tree", boot.folder / "disk.img"
        tree.mkdir()
        shutil.copy(boot.image, tree / "plumb.efi")
        (tree / "plumb.cfg").write_text("\n".join(boot.options))
        (tree / "startup.nsh").write_text(BOCHS_SCRIPT)
        media.write_usb(disk, tree)
        firmware = Machine(self.arch).firmware()
        model = f"model={self.model}"
        if self.without:
            model += f', exclude_features="{self.without}"'
        (boot.folder / "bochsrc").write_text(BOCHSRC.format(
            firmware=firmware, address=(1 << 32) - firmware.stat().st_size,
            vga_rom=root.one("usr/share/vgabios/vgabios*banshee.bin"),
            model=model, disk=disk, log=boot.folder / "bochs.log"))
        return ["env", "SDL_VIDEODRIVER=dummy",
                f"LTDL_LIBRARY_PATH={root.libraries}/bochs/plugins",
                f"BXSHARE={root.path}/usr/share/bochs",
                *root.command("bochs-bin"),
                "-q", "-f", str(boot.folder / "bochsrc")]

    def versions(self, cache: Path) -> dict[str, str]:
        return {"Bochs": BOCHS.unpack(cache).versions["bochs"]}


def needed_libraries(root: Root, program: Path) -> Iterator[Path]:
    pending, seen = [program], set[str]()
    while pending:
        with pending.pop().open("rb") as file:
            dynamic = ELFFile(file).get_section_by_name(".dynamic")
            names = {tag.needed for tag in dynamic.iter_tags("DT_NEEDED")}
        for name in sorted(names - seen):
            pending.append(root.libraries / name)
            yield pending[-1]
        seen |= names


def write_initramfs(path: Path, tree: Path) -> None:
    names = "\n".join(
        str(each.relative_to(tree)) for each in sorted(tree.rglob("*")))
    with path.open("wb") as file:
        subprocess.run(
            ["cpio", "--create", "--format=newc", "--dereference", "--quiet"],
            input=names.encode(), stdout=file, cwd=tree, check=True,
            timeout=TOOL_SECONDS)


@dataclass(frozen=True)
class NestedKvm(Host):
    """Linux runs in QEMU's emulation, and runs the image under its KVM."""

    arch: str
    cpu_count: int

    def _inner_command(self, boot: Boot, loader: str) -> list[str]:
        board = ("q35,smm=off" if self.arch == "x86_64"
                 else "virt,gic-version=host")
        return [
            f"/{loader}", "--library-path", "/", "/qemu", "-L", "/",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", "stdio", "-accel", "kvm", "-machine", board,
            "-cpu", "host", "-smp", str(self.cpu_count), "-m", "512M",
            "-bios", "/firmware",
            # KVM maps the first BAR through, and emulates each access to the
            # second.
            "-object", "memory-backend-ram,id=window,size=2M,share=on",
            "-device", "ivshmem-plain,memdev=window",
            "-device", "nvme,serial=plumb,cmb_size_mb=1",
            "-kernel", "/plumb.efi", "-append", join_options(boot.options)]

    def _initramfs(self, boot: Boot, root: Root) -> Path:
        qemu = root.one(f"usr/bin/qemu-system-{self.arch}")
        modules = [root.one(f"usr/lib/modules/*/kernel/**/{name}.ko*")
                   for name in KVM_MODULES[self.arch]]
        files = {each.name: each for each in (
            root.one("usr/bin/busybox"), root.loader, *modules,
            *needed_libraries(root, qemu),
            *(root.one(f"usr/share/qemu/{name}") for name in QEMU_ROMS))}
        files |= {"qemu": qemu, "plumb.efi": boot.image,
                  "firmware": Machine(self.arch).firmware()}
        tree = boot.folder / "tree"
        for name in "dev", "proc", "sys":
            (tree / name).mkdir(parents=True)
        for name, path in files.items():
            (tree / name).symlink_to(path.resolve())
        (tree / "init").write_text("\n".join([
            "#!/busybox sh",
            "/busybox mount -t devtmpfs dev /dev",
            "/busybox mount -t proc proc /proc",
            "/busybox mount -t sysfs sys /sys",
            *(f"/busybox insmod /{each.name}" for each in modules),
            shlex.join(self._inner_command(boot, root.loader.name)),
            "/busybox poweroff -f", ""]))
        (tree / "init").chmod(0o755)
        write_initramfs(boot.folder / "initramfs", tree)
        return boot.folder / "initramfs"

    def command(self, boot: Boot) -> list[str]:
        root = LINUX[self.arch].unpack(boot.cache)
        if self.arch == "x86_64":
            # Without -icount, QEMU's SVM aborts on a lock assertion.
            outer = [Machine(self.arch).emulator(), "-machine", "q35",
                     "-cpu", "max", "-icount", "shift=1,sleep=off"]
            console = "ttyS0"
        else:
            # Under QEMU 7.2 the guest stops for good after Plumb's banner.
            outer = [*unpacked_qemu(QEMU.unpack(boot.cache), self.arch),
                     "-machine", "virt,virtualization=on,gic-version=3",
                     "-cpu", "neoverse-n1"]
            console = "ttyAMA0"
        return [*outer, "-accel", "tcg", "-nodefaults", "-no-user-config",
                "-nic", "none", "-display", "none", "-no-reboot",
                "-serial", "stdio", "-smp", str(self.cpu_count), "-m", "2G",
                "-kernel", str(root.one("boot/vmlinuz-*")),
                "-initrd", str(self._initramfs(boot, root)),
                "-append", f"console={console} quiet panic=-1 mitigations=off"]

    def versions(self, cache: Path) -> dict[str, str]:
        packages = LINUX[self.arch]
        versions = packages.unpack(cache).versions
        return {"Linux": versions[packages.names[0]],
                "in QEMU": self.qemu_version(cache)}

    def qemu_version(self, cache: Path) -> str:
        if self.arch == "x86_64":
            return known.qemu_version(Machine(self.arch).emulator())
        return unpacked_qemu_version(cache, self.arch)
