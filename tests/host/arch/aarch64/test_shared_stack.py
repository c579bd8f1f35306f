"""Firmware's interrupts arrive on the image's stack, and it may own x18."""

import re
import subprocess

# By architecture: what shows that the listing is one, and what must not be.
PATTERNS = {"x86_64": (r"\(%rsp\)", r"-0x\w+\(%rsp\)"),
            "aarch64": (r"\bx17\b", r"\b[wx]18\b")}
# It saves every register for a crash report, and puts each back as it was.
SAVER = "trap_entry"


def test_no_code_has_a_red_zone_or_uses_the_platform_register(build, arch):
    listing = subprocess.check_output(
        [f"{arch}-linux-gnu-objdump", "-d", "--no-show-raw-insn",
         build / arch / "plumb.elf"], text=True, timeout=60)
    usual, banned = map(re.compile, PATTERNS[arch])
    functions = re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing, re.MULTILINE)

    assert len(functions) > 500 and usual.search(listing)
    assert not [name for name, code in functions
                if banned.search(code) and name != SAVER]
