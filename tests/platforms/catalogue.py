"""The platforms, their own faults, and what each adds to `make test`."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from plumblib.log.ktap import Outcome, Report, Verdict
from plumblib.vm.machine import WINDOW_GRANT

from .machines import Bochs, CurrentQemu, Host, NestedKvm


@dataclass(frozen=True)
class Fault:
    """One of the platform's, confirmed in its source."""

    tests: str
    description: str
    # A regular expression for every FAIL line of those tests.
    says: str = ""

    def covers(self, test: str) -> bool:
        return any(fnmatchcase(test, each) or fnmatchcase(test, f"{each}.*")
                   for each in self.tests.split(","))


@dataclass(frozen=True)
class Claim:
    """Words for a row of the table in docs/real-machines.md."""

    part: str
    words: str
    # A regular expression for a line of the log that proves them.
    evidence: str


def passed(test: str) -> str:
    return rf"^ok \d+ {re.escape(test)}$"


@dataclass(frozen=True)
class Platform:
    name: str
    label: str
    host: Host
    options: tuple[str, ...]
    claims: tuple[Claim, ...]
    # Besides those of the QEMU that emulates its CPUs.
    faults: tuple[Fault, ...] = ()

    def objections(self, report: Report, log: str) -> list[str]:
        found = [f"the log does not show {each.words}" for each in self.claims
                 if not re.search(each.evidence, log, re.MULTILINE)]
        if report.verdict is not Verdict.PASSED:
            found.insert(0, report.describe())
        for result in report.results:
            found += [
                f"{result.name} failed in a new way: {note}"
                for fault in self.faults
                if result.outcome is Outcome.KNOWN
                and fault.covers(result.name) for note in result.notes
                if note.startswith("FAIL ")
                and not re.search(fault.says, note)]
        return found


# handle_pkeys() gets the U/S bits of the tables, without the leaf's.
BOCHS_KEYS = Fault(
    "mm.rules", "PKRU applies to a supervisor page below user tables",
    r"CR4\.PKE, U/S clear at level 1")
# bx_banshee_c::mem_write() packs any write into 64 bits.
BANSHEE_WRITES = Fault(
    "wc.blocks,wc.cpus,wc.integrity,wc.ordering,wc.patterns,wc.throughput",
    "its graphics card corrupts writes of 32 bytes or more",
    r"mapping, (avx|avx512|movdir64b): ")
# bx_banshee_c::mem_read() returns nothing for 5, 7, or over 8 bytes.
BANSHEE_READS = Fault(
    "wc.unaligned", "its graphics card answers only some lengths of read",
    "wrong data in a read")
BANSHEE_LOADS = Fault(
    "wc.reads", "its graphics card answers no read of over 8 bytes",
    r"mapping, (sse2|avx|avx512|stream\d+) loads: ")

BANSHEE_GRANT = "--bar=121a:0003/1@4M+64K:force"
NARROW_STORES = "--wc-sequences=loop,mov,rep-movsq,sse2,non-temporal"
# ivshmem, which KVM maps through, and an NVMe drive's memory, which traps.
KVM_GRANTS = (f"{WINDOW_GRANT}@0+64K", "--bar=1b36:0010/2@0+8K")
# QEMU's helper_vmrun() leaves an injected interrupt in exception_index, so it
# may come again under a mask. This test takes enough of them to meet that.
FEW_INTERRUPTS = "--skip=profile.timer"

# Not a fault of KVM's: the drive is emulated.
EMULATED_BAR = Fault("wc.effective.grant2", "the drive's memory traps",
                     "the BAR is trapped: .* in 2 of the 2 pages")

NX_FIRMWARE = Claim("Booting", "edk2 with strict NX", passed("pci.config"))
WIDE_FIRMWARE = Claim("The audit of firmware", "edk2 in five levels on arm64",
                      "^# 5 levels for 52 bits map ")
AS_GUEST = Claim("Booting", "as a guest", passed("pci.config"))
TRAPPED_BAR = Claim("Store sequences", "a mapped BAR, and one that traps",
                    passed("wc.patterns.grant2"))
TRAPS_TOLD = Claim(
    "`wc.effective`", "`trapped` for an emulated BAR, not for a mapped one",
    r"(?s)\+0x10000 type-in-effect=unknown.*\+0x2000 type-in-effect=trapped")
INTEL_CLAIMS = (
    Claim("x86-64 CPUs", "the translation rules, except for keys",
          passed("mm.rules.5level")),
    Claim("TLBs", "PCIDs", passed("mm.spaces.other")),
    Claim("TLBs", "INVPCID", passed("mm.shootdown.invpcid-single")),
    Claim("Store sequences",
          "`avx512` and `movdir64b`, which its BAR corrupts",
          r"(?s)mapping, avx512: .*mapping, movdir64b: "))

CATALOGUE = (
    Platform("qemu.x86_64", "current QEMU", CurrentQemu("x86_64"),
             (WINDOW_GRANT,), (NX_FIRMWARE,)),
    Platform("qemu.aarch64", "current QEMU", CurrentQemu("aarch64"),
             (WINDOW_GRANT, "--run=*"),
             (NX_FIRMWARE, WIDE_FIRMWARE,
              Claim("arm64 CPUs", "EPAN",
                    "SCTLR.EPAN|" + passed("mm.rules.pan-code.4k")))),
    # Without keys, so that BOCHS_KEYS hides none of the other rules.
    Platform("bochs.intel", "Bochs", Bochs("sapphire_rapids", "pku pks"),
             (BANSHEE_GRANT,), INTEL_CLAIMS,
             (BANSHEE_WRITES, BANSHEE_READS, BANSHEE_LOADS)),
    Platform("bochs.keys", "Bochs", Bochs("sapphire_rapids"),
             ("--run=mm.rules.4level,mm.user",), (), (BOCHS_KEYS,)),
    Platform("bochs.amd", "Bochs", Bochs("ryzen"),
             (BANSHEE_GRANT, NARROW_STORES), (),
             (BANSHEE_READS, BANSHEE_LOADS)),
    # Its clocks count instructions, so a second is a long time.
    Platform("kvm.x86_64", "KVM", NestedKvm("x86_64", 1),
             (*KVM_GRANTS, "--paging=4level", "--duration=0.05",
              "--timeout=4", FEW_INTERRUPTS),
             (AS_GUEST, TRAPPED_BAR, TRAPS_TOLD), (EMULATED_BAR,)),
    Platform("kvm.x86_64.smp", "KVM", NestedKvm("x86_64", 2),
             ("--run=smp.*", "--paging=4level", "--duration=0.05"),
             (Claim("x86-64 CPUs", "its APIC", passed("smp.signals")),)),
    Platform("kvm.aarch64", "KVM", NestedKvm("aarch64", 2),
             (*KVM_GRANTS, "--paging=4k", "--duration=0.05", "--timeout=90"),
             (AS_GUEST, TRAPPED_BAR, TRAPS_TOLD,
              Claim("arm64 CPUs", "its PSCI and GIC", passed("smp.signals"))),
             (EMULATED_BAR,)),
)


def table_cells() -> dict[str, str]:
    """The last column of the manual's table, by the name of the row."""
    parts: dict[str, dict[str, dict[str, None]]] = {}
    for platform in CATALOGUE:
        for claim in platform.claims:
            parts.setdefault(claim.part, {}).setdefault(
                platform.label, {})[claim.words] = None
    return {part: "; ".join(f"{label}: {', '.join(words)}"
                            for label, words in labels.items())
            for part, labels in parts.items()}
