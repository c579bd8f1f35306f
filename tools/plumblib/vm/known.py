"""The faults that Plumb finds in QEMU itself, which its runs pass to --known.

The image knows no emulator, so this is the one place that names them.
"""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

VERSION_SECONDS = 30

# The versions that the whole suite has run on.
SEEN = ("7.2", "11.1")


@dataclass(frozen=True)
class KnownFault:
    version: str
    arch: str
    test: str
    description: str


KNOWN_FAULTS: tuple[KnownFault, ...] = (
    # get_phys_addr_lpae() refuses a block only at level 3.
    KnownFault(
        "7.2", "aarch64", "mm.rules.oversized",
        "a block is accepted at a level that cannot hold one"),
    # get_phys_addr_lpae() heeds DBM only for a store.
    *(KnownFault(
        version, "aarch64", "mm.rules.clean-code",
        "a page that DBM makes writable stays executable, in spite of "
        "SCTLR.WXN or of EL0's right to write it") for version in SEEN),
    # get_S1prot() takes PAN's share from the rights before it applies WXN.
    KnownFault(
        "11.1", "aarch64", "mm.rules.pan-code",
        "under EPAN, a writable page stays executable in spite of SCTLR.WXN"),
    # tlb_flush_page_by_mmuidx_async_0() clears the jump cache for 8 KiB only.
    *(KnownFault(
        version, arch, "mm.shootdown.large-code",
        "invalidating one address of a large page leaves code in the rest of "
        "it running") for arch in ("x86_64", "aarch64") for version in SEEN),
    # tlb_flush_range_locked() looks for large pages at the range's end only.
    *(KnownFault(
        version, "aarch64", "mm.shootdown.range-block",
        "a range that runs over the end of a block leaves the rest of that "
        "block stale") for version in SEEN),
    # tlbi_aa64_get_range() works the length out in 32 bits.
    *(KnownFault(
        version, "aarch64", "mm.shootdown.range-long",
        "the length of a range wraps at 4 GiB, so that too little is "
        "invalidated") for version in SEEN),
    # disas_ldst_excl() puts no barrier between an STLR and a later LDAR.
    *(KnownFault(version, "aarch64", f"order.{shape}.atomic",
                 "LDAR passes an earlier STLR")
      for shape in ("r", "sb") for version in SEEN),
)


@cache
def qemu_version(program: str) -> str:
    """Such as 7.2. Empty if it will not say; starting it then says why."""
    try:
        output = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, text=True,
            capture_output=True, timeout=VERSION_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
    match = re.search(r"version (\d+\.\d+)", output)
    return match[1] if match else ""


def may_run(test: str, options: Sequence[str]) -> bool:
    """Whether these options could choose some case of the test."""
    def values(name: str) -> list[str]:
        return [pattern for each in options if each.startswith(name)
                for pattern in each.removeprefix(name).split(",")]

    return not values("--run=") or any(
        fnmatchcase(test, pattern) or fnmatchcase(test, f"{pattern}.*")
        or pattern.startswith(f"{test}.")
        for pattern in values("--run=") + values("--require="))


def known_faults(arch: str, options: Sequence[str], program: str = ""
                 ) -> list[KnownFault]:
    """Those that a run with these options would meet in QEMU's emulation.
    By default the program is the QEMU on PATH."""
    return [each for each in KNOWN_FAULTS
            if each.arch == arch and may_run(each.test, options)
            and each.version == qemu_version(program or f"qemu-system-{arch}")]


def found_faults(faults: Sequence[KnownFault], excused: Sequence[str]
                 ) -> list[KnownFault]:
    """Those that some of the excused tests stand for."""
    return [each for each in faults if any(
        fnmatchcase(name, each.test) or fnmatchcase(name, f"{each.test}.*")
        for name in excused)]


def known_options(arch: str, options: Sequence[str] = (), program: str = ""
                  ) -> list[str]:
    tests = [each.test for each in known_faults(arch, options, program)]
    return [f"--known={','.join(tests)}"] if tests else []
