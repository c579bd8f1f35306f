"""The instructions of each function in an image or an object file."""

import re
import subprocess
from functools import cache

from listing import instructions


@cache
def functions(arch, elf):
    listing = subprocess.check_output(
        [f"{arch}-linux-gnu-objdump", "-d", "--no-show-raw-insn", elf],
        text=True)
    parts = re.split(r"^\w+ <(.*)>:$", listing, flags=re.MULTILINE)
    return {name: instructions(body)
            for name, body in zip(parts[1::2], parts[2::2])}
