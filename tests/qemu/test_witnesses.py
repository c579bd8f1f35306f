"""QEMU and gdb look at the page tables while the image is using them."""

import re
from types import SimpleNamespace

import pytest

from elf import Elf
from plumblib.log.ktap import Verdict
from plumblib.vm.machine import WINDOW_GRANT
from support.debugger import Debugger
from support.mmu import find_leaf, read_mmu

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
UNITS = {"KiB": KIB, "MiB": MIB, "GiB": GIB}
LOOKUP = re.compile(
    r"# lookup (\w+): (?:not mapped|(\w+), page size (\d+) (\w+), (.*))")
FIRST_ARGUMENT = {"x86_64": "$rdi", "aarch64": "$x0"}

EL2 = {"board_options": ("virtualization=on",)}
# The architecture, the run's own paging format, options and Machine's fields.
BOOTS = {
    "x86_64": ("x86_64", "4level", [], {}),
    "x86_64-takeover": ("x86_64", "4level", ["--takeover"], {}),
    "el1": ("aarch64", "4k", [], {}),
    "el2-takeover": ("aarch64", "4k", ["--takeover"], EL2),
    "el1-16k": ("aarch64", "16k", ["--paging=16k"], {}),
    "el2-64k": ("aarch64", "64k", ["--paging=64k"], EL2),
}


def witness_lookups(debugger, log):
    """What the image said in its last test, beside two other answers."""
    since = max(i for i, line in enumerate(log) if line.startswith("# RUN "))
    leaves = read_mmu(debugger).leaves()
    for match in filter(None, map(LOOKUP.fullmatch, log[since:])):
        address = int(match[1], 16)
        yield SimpleNamespace(
            line=match[0], attributes=match[5],
            target=match[2] and int(match[2], 16),
            page_bytes=match[3] and int(match[3]) * UNITS[match[4]],
            qemu_target=debugger.guest.qmp.translate(address),
            leaf=find_leaf(leaves, address))


@pytest.fixture(scope="module", params=BOOTS)
def seen(request, open_lab):
    arch, paging, options, fields = BOOTS[request.param]
    with open_lab(arch) as lab:
        debugger = Debugger(
            lab, f"--run=mm.pages,mm.layout.{paging},wc.blocks", WINDOW_GRANT,
            "--finish=poweroff", *options, **fields)
        qmp = debugger.guest.qmp
        seen = SimpleNamespace(
            paging=paging, lookups=[], ram=qmp.ram_ranges(),
            symbols={each.name: debugger.base + each.address
                     for each in Elf(lab.elf).symbols()})

        # A test's mappings last until context_release().
        while "# RUN mm.layout." + paging not in (
                log := debugger.run_to("context_release")):
            seen.lookups += witness_lookups(debugger, log)

        debugger.run_to("store_block")
        seen.destination, *seen.stack_bottoms = debugger.values(
            FIRST_ARGUMENT[arch], *(
                f"cpus[{cpu}].stacks[{stack}].low"
                for cpu in (0, "cpu_count - 1") for stack in (0, 1)))
        seen.bar = qmp.bar_address(0x1af4, 0x1110, 2)
        seen.qemu_target = qmp.translate(seen.destination)
        seen.mmu = read_mmu(debugger)
        seen.leaves = seen.mmu.leaves()

        debugger.resume()
        seen.report = debugger.guest.wait_for_report()
        yield seen


def test_the_run_passes_though_it_was_stopped(seen):
    assert seen.report.verdict is Verdict.PASSED


def test_gva2gpa_agrees_with_the_lookup_for_every_page_size(seen):
    for each in seen.lookups:
        assert each.qemu_target == each.target, each.line
    assert {each.page_bytes for each in seen.lookups} >= {None, *{
        "16k": (16 * KIB, 2 * MIB, 32 * MIB, GIB),
        "64k": (64 * KIB, 2 * MIB, 512 * MIB),
    }.get(seen.paging, (4 * KIB, 2 * MIB, GIB))}


def test_the_tables_agree_with_the_lookups_size_and_attributes(seen):
    assert seen.lookups
    for each in seen.lookups:
        leaf = each.leaf
        assert (each.page_bytes, each.attributes) == ((
            leaf.page_bytes, f"r{'-w'[leaf.writable]}{'-x'[leaf.executable]} "
            f"{leaf.memory_type}") if leaf else (None, None)), each.line


def test_the_store_goes_through_the_images_own_root_table(seen):
    notes = "\n".join(seen.report.result(f"mm.layout.{seen.paging}").notes)
    assert f"root table {seen.mmu.root:#x}," in notes


def test_the_store_goes_to_the_bar_as_write_combining(seen):
    leaf = find_leaf(seen.leaves, seen.destination)
    assert leaf.target + seen.destination - leaf.addresses.start == seen.bar
    assert seen.qemu_target == seen.bar
    assert leaf.memory_type == "write-combining"


def test_the_bar_has_no_alias_of_another_type(seen):
    assert [leaf.memory_type for leaf in seen.leaves
            if 0 <= seen.bar - leaf.target < len(leaf.addresses)] == [
        "write-combining"]


def test_only_ram_is_cacheable(seen):
    cacheable = [leaf for leaf in seen.leaves
                 if leaf.memory_type == "write-back"]
    in_ram = sum(
        len(range(max(leaf.target, ram.start),
                  min(leaf.target + len(leaf.addresses), ram.stop)))
        for leaf in cacheable for ram in seen.ram)
    assert in_ram == sum(len(leaf.addresses) for leaf in cacheable) > 3 * GIB


def test_only_the_images_code_is_executable_and_it_is_read_only(seen):
    code = [leaf for leaf in seen.leaves if leaf.executable]
    assert (code[0].addresses.start, code[-1].addresses.stop) == (
        seen.symbols["image_text_start"], seen.symbols["image_text_end"])
    assert not [leaf for leaf in code if leaf.writable]


def test_page_zero_and_the_page_below_each_stack_are_unmapped(seen):
    assert not find_leaf(seen.leaves, 0)
    assert [(bool(find_leaf(seen.leaves, each - 1)),
             bool(find_leaf(seen.leaves, each)))
            for each in seen.stack_bottoms] == [(False, True)] * 4
