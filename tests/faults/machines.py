"""The machines that faults are planted in, and one boot of such a machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plumblib.errors import DeadlineError
from plumblib.images import find_image
from plumblib.log.ktap import Report
from plumblib.log.logfile import clean
from plumblib.vm.known import known_options
from plumblib.vm.machine import (NVME_GRANT, WINDOW_GRANT, Machine,
                                 boot_directly)
from plumblib.vm.qemu import Qemu
from plumblib.vm.run import EXIT_SECONDS, describe_exit, seconds_in

from .emulator import ROM_ARGUMENTS

DEADLINE_SECONDS = 600
BAR = ("-object", "memory-backend-ram,id=cells,size=64M",
       "-device", "ivshmem-plain,memdev=cells")
# The image's options, by machine.
GRANTS = {"cpus": (), "bar": (WINDOW_GRANT,),
          "iommu": (NVME_GRANT, "--takeover"),
          "metal": ("--run=firmware.memory-types",)}


def describe_machine(arch: str, kind: str) -> Machine:
    """Two CPUs, since a race needs a core of the host for each."""
    machine = Machine(arch, cpu_count=2, nvme=kind == "iommu")
    devices: tuple[str, ...] = BAR if kind == "bar" else ()
    if kind == "iommu" and arch == "x86_64":
        devices = ("-device", "intel-iommu,aw-bits=48")
    elif kind == "iommu":
        machine = replace(machine, board_options=("iommu=smmuv3",))
    elif kind == "metal":
        machine = replace(machine, cpu="max,hypervisor=off")
    return replace(machine, extra_arguments=(*ROM_ARGUMENTS, *devices))


@dataclass(frozen=True)
class Boot:
    report: Report
    # Whether the fault acted at all.
    provoked: bool
    ending: str


@dataclass(frozen=True)
class Bench:
    """It boots the QEMU that is first on PATH."""

    images: Path
    logs: Path
    options: Sequence[str]

    def boot(self, name: str, arch: str, kind: str, soak_seconds: int = 0,
             enough: Callable[[Report], object] = lambda report: False
             ) -> Boot:
        """Turns on the fault of that name, if there is one."""
        options = [*GRANTS[kind], "--finish=poweroff", "--stop-on-fail",
                   *([f"--soak={soak_seconds}"] if soak_seconds else []),
                   *self.options]
        command = describe_machine(arch, kind).command(boot_directly(
            find_image(self.images, arch),
            [*known_options(arch, options), *options]))
        report, ending = Report(), ""
        with Qemu(["env", f"PLUMB_FAULT={name}", *command]) as qemu:
            try:
                for line in qemu.lines(
                        DEADLINE_SECONDS + seconds_in(options, "--soak", 0)):
                    report.feed(clean(line))
                    if report.end or enough(report):
                        break
                else:
                    status = qemu.wait(EXIT_SECONDS)
                    ending = f"; {describe_exit(status)}"
                    ending += f": {qemu.messages()}" if status else ""
            except DeadlineError as error:
                ending = f"; {error}"
            qemu.stop()
            self.logs.mkdir(parents=True, exist_ok=True)
            (self.logs / f"{name}.log").write_bytes(qemu.serial)
            return Boot(report, f"provoked {name}" in qemu.messages(),
                        report.describe() + ending)
