"""The kinds of machine that the default suites must pass on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

BESIDE, TAKING_OVER = "beside firmware", "taking over"
MODES = {BESIDE: [], TAKING_OVER: ["--takeover"]}


@dataclass(frozen=True)
class Kind:
    arch: str
    # Of Machine.
    fields: dict[str, Any]
    # What the log must say, to show that this was the machine.
    description: tuple[str, ...]
    # The modes in which it belongs to the covering subset.
    covering: Sequence[str]
    options: Sequence[str]


def kind(arch: str, cpu: str | None, cpus: int, memory_mib: int, *says: str,
         board: str = "", qemu: str = "", covering: Sequence[str] = (),
         options: Sequence[str] = ()) -> Kind:
    # The host backs only the pages that the guest touches.
    ram = f"-object memory-backend-ram,id=ram,size={memory_mib}M,reserve=off"
    return Kind(arch, {
        "cpu": cpu, "cpu_count": cpus, "memory_mib": memory_mib,
        "board_options": (*board.split(), "memory-backend=ram"),
        "extra_arguments": (*ram.split(), *qemu.split()),
    }, (rf"CPUs: {cpus} \(", *says), covering, options)


X86, ARM = "x86_64", "aarch64"
GIB = 1024
EL2 = "virtualization=on"
RAM_64G = r"RAM: 655\d\d MiB"

# None has a display unless it says so.
KINDS = {
    "q35": kind(X86, None, 4, 4 * GIB, r"\(ACPI", covering=[*MODES]),
    "qemu64-128M": kind(
        X86, "qemu64", 1, 128, "RAM: 12[78] MiB", covering=[BESIDE]),
    "epyc-64G-no-timers": kind(
        X86, "EPYC-Rome", 3, 64 * GIB, "EPYC", RAM_64G,
        board="pit=off hpet=off", covering=[TAKING_OVER]),
    "no-timers-no-pic": kind(
        X86, None, 2, GIB, board="pit=off hpet=off pic=off"),
    "opteron": kind(X86, "Opteron_G1", 2, 256, "Opteron"),
    "core2": kind(X86, "core2duo", 2, 512, "Duo"),
    "i440fx-nehalem": kind(
        X86, "Nehalem", 2, GIB, "Nehalem", qemu="-machine pc -device VGA"),
    "denverton-3G": kind(X86, "Denverton", 5, 3 * GIB, "Denverton"),
    "skylake-sparse-ids": kind(
        X86, "Skylake-Server", 6, 8 * GIB, "Skylake",
        qemu="-smp sockets=2,cores=3"),
    "icelake-16cpu": kind(X86, "Icelake-Server", 16, 2 * GIB, "Icelake"),
    "absent-cpus-vga": kind(
        X86, None, 2, GIB, qemu="-smp maxcpus=8 -device VGA"),
    "intel-iommu": kind(X86, None, 2, GIB, qemu="-device intel-iommu"),
    "amd-iommu": kind(X86, "EPYC", 2, GIB, "EPYC", qemu="-device amd-iommu"),
    "5level-64G": kind(X86, None, 2, 64 * GIB, "paging=5level", RAM_64G,
                       options=["--paging=5level"]),

    "el1": kind(ARM, None, 4, 4 * GIB, "at EL1", r"\(ACPI",
                board="gic-version=2", covering=[*MODES]),
    "el2": kind(ARM, None, 4, 4 * GIB, "at EL2",
                board=f"{EL2} gic-version=3", covering=[BESIDE]),
    "device-tree": kind(ARM, None, 4, 4 * GIB, r"\(device tree",
                        board="acpi=off", covering=[TAKING_OVER]),
    "a57-el2-128M": kind(
        ARM, "cortex-a57", 1, 128, r"MIDR 0x411fd07\w, at EL2",
        board=f"{EL2} gic-version=3", covering=[TAKING_OVER]),
    "a53-16cpu": kind(ARM, "cortex-a53", 16, 2 * GIB, "MIDR 0x410fd03",
                      board="gic-version=3", covering=[BESIDE]),
    "a35-low-addresses": kind(
        ARM, "cortex-a35", 2, GIB, "MIDR 0x411fd04", board="highmem=off"),
    "a72-el2-gicv2-tree": kind(
        ARM, "cortex-a72", 8, 512, r"MIDR 0x410fd08\w, at EL2",
        r"\(device tree", board=f"{EL2} gic-version=2 acpi=off"),
    "a76-64G": kind(ARM, "cortex-a76", 2, 64 * GIB, "MIDR 0x414fd0b", RAM_64G,
                    board="gic-version=3"),
    "n1-gicv4-e2h": kind(
        ARM, "neoverse-n1", 3, GIB, r"MIDR 0x414fd0c\w, at EL2",
        board=f"{EL2} gic-version=4", options=["--e2h=on"]),
    "a64fx-ramfb": kind(
        ARM, "a64fx", 2, GIB, "MIDR 0x461f001", qemu="-device ramfb"),
    "mte-blit-only": kind(
        ARM, None, 2, GIB, board="mte=on", qemu="-device virtio-gpu-pci"),
    "smmu-tree": kind(ARM, None, 2, GIB, r"\(device tree",
                      board="iommu=smmuv3 gic-version=3 acpi=off"),
    "16k-128M": kind(ARM, None, 2, 128, "paging=16k",
                     options=["--paging=16k"]),
    "64k-el2-64G": kind(ARM, None, 2, 64 * GIB, "paging=64k", RAM_64G,
                        board=EL2, options=["--paging=64k"]),
}
