"""The hints that the build derives, from small programs and the images."""

import re
import subprocess

import pytest

import hints
from elf import BuildError, Elf
from tables import Program

START = 0x10000


def check(tmp_path, arch, source):
    """Each instruction is followed by `=> KIND [BYTES]`, its expected hint."""
    lines = [line.partition("=>") for line in source.splitlines()]
    (tmp_path / "a.s").write_text(
        ".cfi_sections .debug_frame\n.type f, %function\n"
        + "".join(text + "\n" for text, _, _ in lines))
    prefix = f"{arch}-linux-gnu-"
    for command in "as a.s -o a.o", f"ld -Ttext={START:x} -e {START} a.o":
        subprocess.run((prefix + command).split(), cwd=tmp_path, check=True,
                       timeout=60)
    program = Program(Elf(tmp_path / "a.out"), prefix)
    assert [f"{hint.kind.name} {hint.bytes or ''}".strip()
            for hint in program.hints_by_address().values()] == [
        expected.strip() for _, _, expected in lines if expected]


def test_an_x86_prologue_and_epilogue(tmp_path):
    check(tmp_path, "x86_64", """
        f: .cfi_startproc
        push %rbp => RETURN
        .cfi_def_cfa_offset 16; .cfi_offset rbp, -16
        mov %rsp, %rbp => RECORD
        .cfi_def_cfa_register rbp
        jz 1f => FRAME
        .cfi_remember_state
        pop %rbp => FRAME
        .cfi_def_cfa rsp, 8
        ret => RETURN
        .cfi_restore_state
        1: call f => FRAME
        .cfi_def_cfa r10, 0
        ud2 => UNKNOWN
        .cfi_endproc""")


def test_pushes_are_counted_where_nothing_describes_them(tmp_path):
    check(tmp_path, "x86_64", """
        f: .cfi_startproc; .cfi_undefined rip
        call untyped => UNKNOWN
        .cfi_endproc
        untyped: jz 2f => RETURN
        push %r12 => RETURN
        pushfq => RETURN 8
        1: loop 1b => RETURN 16
        pop %rax => RETURN 16
        pop %r12 => RETURN 8
        2: ret => RETURN""")


@pytest.mark.parametrize("arch, instruction", [
    ("x86_64", "sub $8, %rsp"), ("x86_64", "xor %ebp, %ebp"),
    ("x86_64", "call *%rax"), ("x86_64", "pop %rax"),
    ("x86_64", "jz 1f => UNKNOWN\npush %rax"),
    ("aarch64", "blr x1"), ("aarch64", "mov x29, x0"),
    ("aarch64", "ldp x1, x30, [x0]")])
def test_undescribed_code_that_is_no_plain_leaf_is_unknown(
        tmp_path, arch, instruction):
    check(tmp_path, arch, f"""
        f: .cfi_startproc
        {instruction} => UNKNOWN
        1: ret => UNKNOWN
        .cfi_endproc""")


def test_an_arm64_prologue_and_a_stale_epilogue(tmp_path):
    check(tmp_path, "aarch64", """
        f: .cfi_startproc
        sub sp, sp, #960 => LINK
        .cfi_def_cfa_offset 960
        stp x29, x30, [sp, #16] => LINK
        .cfi_offset x29, -944; .cfi_offset x30, -936
        add x29, sp, #16 => RECORD 16
        .cfi_def_cfa x29, 944
        ldp x29, x30, [sp, #16] => FRAME
        add sp, sp, #960 => LINK
        .cfi_remember_state
        .cfi_restore x29; .cfi_restore x30; .cfi_def_cfa sp, 0
        ret => LINK
        .cfi_restore_state
        bl f => FRAME
        .cfi_endproc""")


def test_a_leaf_may_jump_to_an_entry_but_not_into_a_function(tmp_path):
    check(tmp_path, "aarch64", """
        .type leaf, %function; .type veneer, %function
        f: .cfi_startproc; .cfi_undefined x30
        mov x0, #1 => UNKNOWN
        1: ret => UNKNOWN
        .cfi_endproc
        2: ret => LINK
        leaf: cbz x0, 2b => LINK
        b f => LINK
        veneer: ldr x0, [x0] => UNKNOWN
        b 1b => UNKNOWN""")


def test_only_the_images_own_assembly_lacks_hints(build, arch):
    """The comparison with gdb draws too few points to meet one function."""
    elf = build / arch / "plumb.elf"
    program = Program(Elf(elf), f"{arch}-linux-gnu-")
    found = program.hints_by_address()
    # This leaves out the linker's veneers, which nothing describes.
    lacking = [start for start, end, _ in program.elf.descriptions()
               if hints.UNKNOWN in map(found.get, range(start, end))]
    places = program.binutils(
        "addr2line", "-e", str(elf), *map(hex, lacking)).splitlines()
    assert places
    assert not [each for each in places if not re.search(
        rf"(arch/{arch}|gnuefi)/.*\.S:", each)]


def test_functions_that_the_linker_dropped_are_ignored(build, arch):
    path = build / arch / "plumb.elf"
    starts = [int(each, 16) for each in re.findall(
        r"FDE .* pc=(\w+)", subprocess.check_output(
            ["readelf", "--debug-dump=frames", path], text=True, timeout=60))]
    assert 0 in starts
    assert [each.start for each in Elf(path).descriptions()] == [
        each for each in starts if each]


def test_the_table_holds_only_changes_and_only_what_fits():
    record = hints.Kind.RECORD
    assert list(hints.encode({
        START: hints.Hint(record, 1016), START + 4: hints.Hint(record, 1016),
        START + 8: hints.Hint(record, 1024), START + 9: hints.Hint(record, 4),
    }, START)) == [127 << 3 | 1, 8 << 10 | 4]
    with pytest.raises(BuildError, match="reach only"):
        list(hints.encode({4 << 20: hints.UNKNOWN}, 0))
