"""A machine with something of each kind that a golden file expects."""

import subprocess
import sys
from pathlib import Path
from typing import Any

# It is too long for a pattern, and holds what plumb.cfg gives a meaning to.
FIRMWARE = (f"vendor={'Acme,, Inc. ' * 6},version=\"v2\" # a=b * it's --x ,,"
            f"{'-' * 30},date={'1/2/2026 ' * 7}")


def fields(cpus: int = 2, mib: int = 512, firmware: str = FIRMWARE,
           card: bool = True, bar: str = "2M", width: int = 16
           ) -> dict[str, Any]:
    """In QEMU, only a port with a conventional device has a wide link."""
    return {"cpu_count": cpus, "memory_mib": mib, "extra_arguments": (
        "-smbios", f"type=0,{firmware}",
        "-device", f"pcie-root-port,id=p,chassis=3,addr=0x11,x-width={width}",
        "-device", f"pci-testdev,bus=p,membar={bar}",
        *(("-device", "edu,addr=0x12") if card else ()))}


def make_golden(root: Path, log: str, *arguments: str) -> bytes:
    return subprocess.run(
        [sys.executable, root / "tools/plumb", "golden", "-", *arguments],
        input=log.encode(), stdout=subprocess.PIPE, check=True,
        timeout=60).stdout
