"""Plants a bug in a copy of the built image, which takes no time."""

from pathlib import Path

import pe
from elf import Elf

from .lab import Lab

ENDLESS_LOOP = {"x86_64": b"\xeb\xfe", "aarch64": b"\x00\x00\x00\x14"}
UNDEFINED_INSTRUCTION = {"x86_64": b"\x0f\x0b", "aarch64": bytes(4)}


def patched_image(lab: Lab, function: str, code: bytes) -> Path:
    """A copy in which the function starts with that code."""
    elf = Elf(lab.elf)
    address, = (
        each.address for each in elf.symbols() if each.name == function)
    text = pe.loaded_sections(elf)[0]
    start = text.file_offset + address - text.address
    image = bytearray(lab.image.read_bytes())
    image[start:start + len(code)] = code
    copy = lab.folder / f"{function}.efi"
    copy.write_bytes(image)
    return copy
