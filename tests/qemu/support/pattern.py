"""What wc.blocks leaves in a window, as docs/write-combining.md defines it."""

import re
import struct

from plumblib.log.ktap import Result

WORD = (1 << 64) - 1
WRITING = re.compile(r"writing \S+ BAR \d, (\w+)\+(\w+), key=(\w+)")


def mix(value: int) -> int:
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9 & WORD
    value = (value ^ value >> 27) * 0x94d049bb133111eb & WORD
    return value ^ value >> 31


def pattern(result: Result, start: int, end: int) -> bytes:
    """The bytes between two offsets in the BAR, with the key of this test."""
    key, = (int(match[3], 16) for match in map(WRITING.fullmatch, result.notes)
            if match)
    return b"".join(struct.pack("<Q", mix(offset) ^ key)
                    for offset in range(start, end, 8))


def first_difference(actual: bytes, expected: bytes) -> str | None:
    """Comparing with this spares pytest a diff of megabytes."""
    if actual == expected:
        return None
    return next((f"offset {index:#x}: expected {wanted:#x}, actual {got:#x}"
                 for index, (got, wanted) in enumerate(zip(actual, expected))
                 if got != wanted), "the lengths differ")
