"""A stopped CPU's page tables, decoded from the architecture manuals.

It shares nothing with the image, so that it can be a witness.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from .debugger import Debugger

ADDRESS_MASK = (1 << 48) - (1 << 12)
PAT_MSR = 0x277
PAT_TYPES = {0: "uncached", 1: "write-combining", 6: "write-back"}
MAIR_TYPES = {0x00: "uncached", 0x04: "uncached", 0x44: "write-combining",
              0xff: "write-back"}
# By log2 of the granule and of the entry's span.
CONTIGUOUS_ENTRIES = {(14, 14): 128, (14, 25): 32, (16, 16): 32, (16, 29): 32}


def bit(value: int, number: int) -> int:
    return value >> number & 1


@dataclass(frozen=True)
class Leaf:
    """Limits that upper levels set are ignored, so rights may be overstated,
    but never understated."""

    addresses: range
    target: int
    page_bytes: int
    writable: bool
    executable: bool
    memory_type: str


class Mmu:
    root: int
    page_shift: int
    address_bits: int
    # PAT or MAIR: a byte for each memory type.
    types: int

    def __init__(self, debugger: Debugger) -> None:
        self._qmp = debugger.guest.qmp

    def is_table(self, entry: int) -> bool:
        raise NotImplementedError

    def decode(self, entry: int, shift: int) -> tuple[int, bool, bool, str]:
        """The fields of Leaf from page_bytes on."""
        raise NotImplementedError

    def _walk(self, table: int, start: int, top_bit: int, shift: int
              ) -> Iterator[Leaf]:
        entries = self._qmp.read_physical(table, 8 << (top_bit - shift))
        for index, (entry,) in enumerate(struct.iter_unpack("<Q", entries)):
            address = start + (index << shift)
            if not bit(entry, 0):
                continue
            if shift > self.page_shift and self.is_table(entry):
                yield from self._walk(entry & ADDRESS_MASK, address, shift,
                                      shift - (self.page_shift - 3))
            else:
                yield Leaf(range(address, address + (1 << shift)),
                           (entry & ADDRESS_MASK) >> shift << shift,
                           *self.decode(entry, shift))

    def leaves(self) -> list[Leaf]:
        shifts = range(self.page_shift, self.address_bits, self.page_shift - 3)
        return list(self._walk(self.root, 0, self.address_bits, shifts[-1]))


class X86Mmu(Mmu):
    def __init__(self, debugger: Debugger) -> None:
        super().__init__(debugger)
        # The stub does not show the PAT, so the CPU steps over an rdmsr.
        saved = ("rax", "rcx", "rdx", "rip")
        cr3, cr4, self.types = debugger.values("$cr3", "$cr4", "$pat", after=(
            *(f"set $old_{each} = ${each}" for each in saved),
            "set $code = *(short *)$rip", "set *(short *)$rip = 0x320f",
            f"set $rcx = {PAT_MSR}", "set scheduler-locking on", "stepi",
            "set $pat = $rdx << 32 | $rax",
            *(f"set ${each} = $old_{each}" for each in saved),
            "set *(short *)$rip = $code"))
        self.root = cr3 & ADDRESS_MASK
        self.page_shift = 12
        self.address_bits = 57 if bit(cr4, 12) else 48

    def is_table(self, entry: int) -> bool:
        return not bit(entry, 7)

    def decode(self, entry: int, shift: int) -> tuple[int, bool, bool, str]:
        index = bit(entry, 7 if shift == 12 else 12) << 2 | entry >> 3 & 3
        return (1 << shift, bool(bit(entry, 1)), not bit(entry, 63),
                PAT_TYPES.get(self.types >> 8 * index & 0xff, "other"))


class ArmMmu(Mmu):
    def __init__(self, debugger: Debugger) -> None:
        super().__init__(debugger)
        cpsr, = debugger.values("$cpsr")
        level = cpsr >> 2 & 3
        ttbr, tcr, self.types, hcr = debugger.values(
            *(f"${name}_EL{level}" for name in ("TTBR0", "TCR", "MAIR")),
            "$HCR_EL2" if level == 2 else "0")
        self.root = ttbr & ((1 << 48) - 2)
        self.page_shift = (12, 16, 14)[tcr >> 14 & 3]
        self.address_bits = 64 - (tcr & 63)
        # EL2 without E2H has one privilege, and one execute-never bit.
        self._execute_never = (2 if level == 2 and not bit(hcr, 34) else 3)

    def is_table(self, entry: int) -> bool:
        return bool(bit(entry, 1))

    def decode(self, entry: int, shift: int) -> tuple[int, bool, bool, str]:
        run = CONTIGUOUS_ENTRIES.get((self.page_shift, shift), 16)
        return ((run if bit(entry, 52) else 1) << shift, not bit(entry, 7),
                bool(~entry >> 53 & self._execute_never),
                MAIR_TYPES.get(
                    self.types >> 8 * (entry >> 2 & 7) & 0xff, "other"))


def read_mmu(debugger: Debugger) -> Mmu:
    is_x86 = debugger.guest.machine.arch == "x86_64"
    return X86Mmu(debugger) if is_x86 else ArmMmu(debugger)


def find_leaf(leaves: list[Leaf], address: int) -> Leaf | None:
    return next((each for each in leaves if address in each.addresses), None)
