"""Fetches Debian's QEMU into the third-party cache, and builds it faulty."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .fault import Fault, FaultError
from .plant import plant, update

FETCH = Path(__file__).resolve().parents[2] / "tools/build/fetch"
STEP_SECONDS = 7200
SHOWN_LINES = 20

# QEMU 7.2's Arm target does not link without ARM_V7M.
BOARDS = {"x86_64": "Q35 VTD HPET SERIAL_ISA ISA_DEBUG ISA_TESTDEV",
          "aarch64": "ARM_VIRT ARM_V7M VIRTIO_SERIAL"}
DEVICES = "PCI_DEVICES PCIE_PORT IVSHMEM_DEVICE EDU NVME_PCI PCI_TESTDEV"
CONFIGURATION = (
    "--target-list=" + ",".join(f"{arch}-softmmu" for arch in BOARDS),
    "--without-default-features", "--without-default-devices",
    *(f"--with-devices-{arch}=planted" for arch in BOARDS),
    "--enable-tcg", "--enable-fdt=system", "--disable-werror",
    "--disable-debug-info", "--disable-install-blobs",
    "--with-git-submodules=ignore")
# The ROMs are those of the installed QEMU.
ROM_ARGUMENTS = ("-L", "/usr/share/qemu", "-L", "/usr/share/seabios")


def step(folder: Path, *command: str | Path) -> None:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True, timeout=STEP_SECONDS)
    if done.returncode:
        raise FaultError("\n".join([
            f"{command[0]} failed in {folder} with status {done.returncode}:",
            *done.stdout.splitlines()[-SHOWN_LINES:]]))


def unpack(cache: Path) -> Path:
    """The tree appears by one rename, so it is never half there."""
    if not any(cache.glob("*.dsc")):
        print("  FETCH   qemu", flush=True)
        step(cache, FETCH, "--current", "qemu", cache)
    if not any(cache.glob("qemu-*")):
        description, partial = max(cache.glob("*.dsc")), cache / "partial"
        version = description.name.removeprefix("qemu_").partition("-")[0]
        for stale in partial, cache / "originals", cache / "build":
            if stale.exists():
                shutil.rmtree(stale)
        step(cache, "dpkg-source", "--extract", description, partial)
        partial.rename(cache / f"qemu-{version}")
    return max(cache.glob("qemu-*"))


@contextmanager
def faulty_qemu(faults: Sequence[Fault], cache: Path) -> Iterator[Path]:
    """Gives the programs' folder, which no other run changes meanwhile."""
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FaultError(f"another run is using {cache}") from None
        tree, build = unpack(cache), cache / "build"
        plant(faults, tree, cache / "originals")
        for arch, board in BOARDS.items():
            update(tree / f"configs/devices/{arch}-softmmu/planted.mak",
                   "".join(f"CONFIG_{each}=y\n"
                           for each in f"{board} {DEVICES}".split()))
        print(f"  BUILD   {build}", flush=True)
        if not (build / "build.ninja").exists():
            build.mkdir(exist_ok=True)
            step(build, f"../{tree.name}/configure", *CONFIGURATION)
        step(build, "ninja", f"-j{len(os.sched_getaffinity(0))}",
             *(f"qemu-system-{arch}" for arch in BOARDS))
        yield build
