"""The store sequences: their instructions in both images, and their effect
on the host's own CPU. An emulator shows neither."""

import platform
import re
import signal
import subprocess

import pytest

from tests.host.arch.disassembly import functions

WORDS = range(0, 64, 8)


def x86_place(offset, base):
    return f"{offset:#x}(%{base})" if offset else f"(%{base})"


def x86_copy(load, store, registers):
    places = list(zip(range(0, 64, 64 // len(registers)), registers))
    return [*(f"{load} {x86_place(at, 'rsi')},%{name}" for at, name in places),
            *(f"{store} %{name},{x86_place(at, 'rdi')}"
              for at, name in places)]


def x86_sequences():
    words = x86_copy("mov", "mov", "rax rcx rdx r8 r9 r10 r11 rsi".split())
    xmm = [f"xmm{n}" for n in range(4)]
    alternating = x86_copy("mov", "mov", ["rax"] * 8)
    direct = ["movdir64b (%rsi),%rdi"]
    return {
        "loop": [alternating[n + half] for n in range(8) for half in (0, 8)],
        "mov": words,
        "mov_split": [*words[:12], "sfence", *words[12:]],
        "rep_movsq": ["mov $0x8,%ecx", "rep movsq %ds:(%rsi),%es:(%rdi)"],
        "sse2": x86_copy("movdqu", "movdqa", xmm),
        "non_temporal": x86_copy("movdqu", "movntdq", xmm),
        "avx": [*x86_copy("vmovdqu", "vmovdqa", ["ymm0", "ymm1"]),
                "vzeroupper"],
        "avx512": x86_copy("vmovdqu64", "vmovdqa64", ["zmm16"]),
        "movdir64b": direct,
        "block": ["cmpb $0x0,FLAG", "jne", *words, "ret", *direct],
    }


def arm_place(offset, base):
    return f"[{base}, #{offset}]" if offset else f"[{base}]"


def arm_pairs(operation, base):
    return [f"{operation} x{2 + at // 8}, x{3 + at // 8}, "
            + arm_place(at, base) for at in WORDS[::2]]


def arm_sequences():
    loads = arm_pairs("ldp", "x1")
    words = [f"str x{2 + at // 8}, {arm_place(at, 'x0')}" for at in WORDS]
    vectors = ["ld1 {v0.2d-v3.2d}, [x1]", "st1 {v0.2d-v3.2d}, [x0]"]
    bodies = {
        "loop": [f"{operation} x2, {arm_place(at, base)}" for at in WORDS
                 for operation, base in (("ldr", "x1"), ("str", "x0"))],
        "str": [*loads, *words],
        "str_split": [*loads, *words[:4], "dsb st", *words[4:]],
        "stp": [*loads, *arm_pairs("stp", "x0")],
        "st1": vectors,
        "st64b": [*loads, "st64b x2, [x0]"],
        "block": ["mrs x2, currentel", "tbnz", *loads, *words, "dgh", "ret",
                  *vectors],
    }
    return {name: [*body, "dgh"] for name, body in bodies.items()}


SEQUENCES = {"x86_64": x86_sequences(), "aarch64": arm_sequences()}
HOST = platform.machine()


@pytest.fixture
def code(arch, build):
    return functions(arch, build / arch / "plumb.elf")


def body_of(function):
    """Up to the last return, without what depends on the link."""
    texts = [re.sub(r"^(jne|tbnz) .*", r"\1", each.text) for each in function]
    texts = [re.sub(r"-?\w+\(%rip\)", "FLAG", each).replace("hint #0x6", "dgh")
             for each in texts]
    return texts[:max(i for i, text in enumerate(texts) if text == "ret")]


def test_each_sequence_has_exactly_its_instructions(arch, code):
    # The linker drops the negative control unless some test uses it.
    expected = {name: body for name, body in SEQUENCES[arch].items()
                if "split" not in name or f"store_{name}" in code}
    assert {name: body_of(code[f"store_{name}"])
            for name in expected} == expected


def test_the_source_has_no_other_sequence(arch, build):
    assembled = functions(arch, build / arch / f"obj/arch/{arch}/store.o")
    assert {name: body_of(body) for name, body in assembled.items()} == {
        f"store_{name}": body for name, body in SEQUENCES[arch].items()}


def test_each_name_stands_beside_its_own_function(arch, root):
    rows = re.findall(r'^    \{"(.*?)", store_(\w+),',
                      (root / f"arch/{arch}/sequences.c").read_text(), re.M)
    assert [(name.replace("-", "_"), function) for name, function in rows] == [
        (name, name) for name in SEQUENCES[arch]
        if name != "block" and "split" not in name]
    usage = ", ".join(name for name, _ in rows)
    assert f'"{usage}"' in (root / f"arch/inline/{arch}/io.h").read_text()


def test_no_other_code_touches_wide_vector_state(build):
    """Exception entry saves only what SSE can change."""
    code = functions("x86_64", build / "x86_64/plumb.elf")
    assert {name for name, body in code.items() if any(
        re.match(r"v(?!m(call|mcall)|er[rw])|xrstor", each.text)
        for each in body)} == {
            "store_avx", "store_avx512", "load_avx", "load_avx512",
            "load_stream32", "load_stream64"}


# On arm64, store_block() reads a register that a process cannot.
NATIVE = [(name, 0) for name in SEQUENCES.get(HOST, ())
          if (HOST, name) != ("aarch64", "block")]
NATIVE += [("block", 1)] * (HOST == "x86_64")


@pytest.mark.parametrize("name, direct", NATIVE)
def test_the_host_copies_exactly_one_block(name, direct, root, tmp_path):
    subprocess.run(
        ["gcc", "-Wall", "-Wextra", "-Werror", "-I.", f"-DDIRECT={direct}",
         f"-DSEQUENCE=store_{name}", "tests/host/arch/native/run_sequence.c",
         f"arch/{HOST}/store.S", "-o", tmp_path / "run"], cwd=root, check=True)
    result = subprocess.run([tmp_path / "run"], cwd=tmp_path, text=True,
                            capture_output=True, timeout=60)
    if result.returncode == -signal.SIGILL:
        pytest.skip(f"this CPU cannot run {name}")
    assert (result.returncode, result.stdout) == (0, "")
