"""The instructions with which each load sequence reads the device. An
emulator gives the same data for any of them."""

import re

from tests.host.arch.disassembly import functions

SOURCE = {"x86_64": "(%rsi)", "aarch64": "[x1"}
# The mnemonic, the kind of register, and how many there are in a pass.
LOADS = {
    "x86_64": {
        "mov": ("mov", "%rax", 1), "rep_movsb": ("rep movsb", "", 1),
        "rep_movsq": ("rep movsq", "", 1), "sse2": ("movdqa", "%xmm", 4),
        "avx": ("vmovdqa", "%ymm", 2), "avx512": ("vmovdqa64", "%zmm", 1),
        "stream16": ("movntdqa", "%xmm", 4),
        "stream32": ("vmovntdqa", "%ymm", 2),
        "stream64": ("vmovntdqa", "%zmm", 1)},
    "aarch64": {
        "ldr": ("ldr", "x3", 1), "ldp": ("ldp", "x3, x4", 1),
        "ld1": ("ld1", "{v0.2d-v3.2d}", 1), "ldnp": ("ldnp", "q", 2)},
}


def test_each_sequence_loads_as_its_name_says(arch, build):
    code = functions(arch, build / arch / "plumb.elf")
    for name, (mnemonic, register, count) in LOADS[arch].items():
        loads = [each.text for each in code[f"load_{name}"]
                 if SOURCE[arch] in each.text]
        assert [text.startswith(f"{mnemonic} ") and register in text
                for text in loads] == [True] * count, name


def test_each_name_stands_beside_its_own_function(arch, root):
    rows = re.findall(r'^    \{"(.*?)", load_(\w+),',
                      (root / f"arch/{arch}/sequences.c").read_text(), re.M)
    assert [(name.replace("-", "_"), function) for name, function in rows] == [
        (name, name) for name in LOADS[arch]]
