"""TCP throughput of each NIC driver, against services on the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..images import find_image
from ..log.ktap import METRIC, Verdict
from .display import Display
from .machine import ARCHES, SERVICE_ADDRESS, Machine, Nic, boot_directly
from .run import run

# Echo, discard and chargen, on their standard ports.
PEER_SERVICES = ((7, "cat"), (9, "dd of=/dev/null bs=64K status=none"),
                 (19, "cat /dev/zero"))
PEER_OPTION = f"--net-peer={SERVICE_ADDRESS}"
DIRECTIONS = ("send", "receive")


@dataclass(frozen=True)
class Driver:
    name: str
    model: str
    options: tuple[str, ...] = ()
    arches: tuple[str, ...] = ARCHES


FIRMWARE_VIRTIO = Driver("snp on virtio-net", "virtio-net-pci")
NATIVE_VIRTIO = Driver("virtio-net", "virtio-net-pci", ("--takeover",))
DRIVERS = (FIRMWARE_VIRTIO, NATIVE_VIRTIO,
           Driver("snp on e1000e", "e1000e", arches=("x86_64",)),
           Driver("e1000e", "e1000e", ("--takeover",)))


class Rates(Display):
    """Keeps the metrics and shows nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.metrics: dict[str, float] = {}

    def serial(self, raw: bytes, line: str) -> None:
        if match := METRIC.fullmatch(line):
            self.metrics[match[1]] = float(match[2])

    def in_order(self) -> list[float]:
        names = [f"bench.net.{each}.rate" for each in DIRECTIONS]
        return [self.metrics[name] for name in names if name in self.metrics]


def row(name: str, values: Sequence[float], unit: str) -> str:
    return f"{name:<24}" + "".join(
        f" {direction} {value:7.2f} {unit:<4}"
        for direction, value in zip(DIRECTIONS, values)).rstrip()


def measure_arch(arch: str, image: Path, options: Sequence[str],
                 seconds: float) -> Verdict:
    display = Display()
    results = {}
    display.heading(f"{arch}: TCP throughput, by the host's clock")
    for driver in (each for each in DRIVERS if arch in each.arches):
        nic = Nic(driver.model, services=PEER_SERVICES)
        boot = boot_directly(image, [
            "--net=dhcp", PEER_OPTION, "--run=bench.net.*",
            "--finish=poweroff", *driver.options, *options])
        rates = Rates()
        outcome = run(Machine(arch, cpu_count=1, nics=(nic,)).command(boot),
                      rates, seconds)
        results[driver] = rates.in_order()
        if len(results[driver]) < len(DIRECTIONS):
            verdict = max(outcome.verdict, Verdict.FAILED)
            display.verdict(
                verdict, f"{driver.name}: no figures ({outcome.detail})")
            return verdict
        display.show(row(driver.name, results[driver], "MB/s"))
    display.show(row("virtio-net over snp", [
        native / firmware for native, firmware
        in zip(results[NATIVE_VIRTIO], results[FIRMWARE_VIRTIO])], "x"))
    return Verdict.PASSED


def measure(arches: Sequence[str], folder: Path, options: Sequence[str],
            seconds: float) -> Verdict:
    images = {arch: find_image(folder, arch) for arch in arches}
    return max(measure_arch(arch, image, options, seconds)
               for arch, image in images.items())
