"""What the arm64 image asks of a CPU, by the assembler and objdump. An
emulator puts up with all that is ruled out here."""

import re
import subprocess

import pytest

TOOLS = "aarch64-linux-gnu-"
TOOL_SECONDS = 60

# Beyond ARMv8.0. Older cores take the first group for no-ops, or read zero.
HARMLESS = r"(bti|dgh|esb|paciasp|autiasp|xpaclri)\b|mrs \w+, id_aa64"
AFTER_A_CHECK = {
    "sandbox_accesses": r"swp ", "arm_sandbox_enter": r"msr (pan|uao),",
    "store_st64b": r"st64b ", "world_open": r"m(rs|sr) .*\bpan\b",
    "world_close": r"msr pan,", "tlb_invalidate": r"tlbi (r\w+|\w+os)\b",
    "casp": "casp ", **{
        f"{name}_{bits}": f"{name}[bh]? " for bits in (8, 16, 32, 64)
        for name in ("ldadd", "ldset", "ldclr", "ldeor", "swp", "cas")},
    "swap_ww": "swpal ", "swap_wr": "swpal ",
    "rcpc_rw": "ldapr ", "rcpc_rr": "ldapr "}

MMU_OFF = ("arm_cpu_entry", "arm_switch_regime", "arm_try_hcr",
           "arm_store_physical", "arm_spin")


def run(tool, *arguments, text=""):
    return subprocess.run(
        [TOOLS + tool, *arguments], input=text, capture_output=True,
        text=True, timeout=TOOL_SECONDS)


def disassemble(elf):
    """Each function's instructions, with every target replaced by a dot."""
    listing = run("objdump", "-d", "--no-show-raw-insn", elf).stdout
    parts = re.split(r"^\w+ <(.*)>:$", listing, flags=re.MULTILINE)
    return {
        name: [" ".join(re.sub(r"\w+ <.*|//.*", lambda found: "." * (
            found[0][0] != "/"), line).split())
            for line in re.findall(r"^ *\w+:\t([^.].*)", body, re.MULTILINE)]
        for name, body in zip(parts[1::2], parts[2::2])}


@pytest.fixture(scope="module")
def code(build):
    return disassemble(build / "aarch64/plumb.elf")


def test_newer_instructions_stand_only_behind_their_checks(code, tmp_path):
    lines = sorted({line for body in code.values() for line in body})
    errors = run("as", "-march=armv8-a", "-o", tmp_path / "all.o",
                 text="\n".join(lines) + "\n").stderr
    newer = {lines[int(number) - 1]
             for number in re.findall(r":(\d+): Error", errors)}
    found = [(name, line) for name, body in code.items() for line in body
             if line in newer and not re.match(HARMLESS, line)]
    assert "store_st64b" in dict(found)
    assert [(name, line) for name, line in found
            if not re.match(AFTER_A_CHECK.get(name, "$^"), line)] == []


def test_caches_are_never_maintained_by_set_and_way(code):
    assert {line.split(",")[0] for body in code.values() for line in body
            if line.startswith("dc ")} - {"dc zva"} == {"dc civac"}


@pytest.mark.parametrize("name", MMU_OFF)
def test_code_without_an_mmu_uses_no_stack_and_no_atomics(code, name):
    assert [line for line in code[name] if re.search(
        r"\[sp\b|^(lda?x|stl?x|cas|swp)", line)] == []


def test_a_starting_cpu_has_no_stack_until_its_mmu_is_on(code):
    steps = [line.split(",")[0] for line in code["arm_cpu_entry"]]
    assert steps.index("bl .") < steps.index("mov sp")


def test_accessors_are_single_and_never_write_an_address_back(root, tmp_path):
    """With a volatile pointer, gcc would post-index each of these loops.
    The byte that is loaded says whether an erratum calls for LDAR."""
    source = '#include "arch/io.h"\n' + "".join(f"""
        void copy{bits}(uintptr_t to, uintptr_t from, uintptr_t end) {{
            for (; to < end; to += {bits} / 8, from += {bits} / 8)
                mmio_write{bits}(vaddr(to), mmio_read{bits}(vaddr(from)));
        }}""" for bits in (8, 16, 32, 64))
    built = run("gcc", "-O2", "-ffreestanding", f"-I{root}", "-xc", "-c", "-",
                "-o", tmp_path / "copy.o", text=source)
    assert built.returncode == 0, built.stderr
    assert {name: {re.sub(r"\d+", "", line) for line in body if "[" in line}
            for name, body in disassemble(tmp_path / "copy.o").items()} == {
        f"copy{bits}": {"ldrb w, [x]", f"ldr{form}, [x]", f"ldar{form}, [x]",
                        f"str{form}, [x]"}
        for bits, form in ((8, "b w"), (16, "h w"), (32, " w"), (64, " x"))}
