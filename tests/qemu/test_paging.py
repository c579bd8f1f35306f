"""Every paging format on every CPU, with gdb and QEMU as witnesses."""

import random
import re
from types import SimpleNamespace

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import boot_from_disk
from support.debugger import Debugger

# In the order of the plan.
FORMATS = {"x86_64": ["4level", "5level"], "aarch64": ["16k", "4k", "64k"]}
GIB = 1 << 30
CR4_LA57 = 1 << 12
PAGE_WRITE, PAGE_EXEC, PAGE_TYPE = 0x20, 0x80, 0x03


def arm(level, gic, *options):
    return "aarch64", level, options, {"board_options": (
        f"virtualization={'on' if level == 2 else 'off'}",
        f"gic-version={gic}")}


# The architecture, the exception level, options and Machine's fields.
BOOTS = {
    "x86_64": ("x86_64", None, (), {}),
    "x86_64-takeover": ("x86_64", None, ("--takeover",), {}),
    "el1-gic2": arm(1, 2),
    "el1-gic3-takeover": arm(1, 3, "--takeover"),
    "el2-gic4": arm(2, 4, "--e2h=off"),
    "el2-gic2-takeover": arm(2, 2, "--e2h=off", "--takeover"),
    "e2h-gic3": arm(2, 3, "--e2h=on"),
    "e2h-gic4-takeover": arm(2, 4, "--e2h=on", "--takeover"),
}


def states_at(debugger, level, function):
    """Each CPU's format, level and E2H, when the function is next called."""
    registers = ("$cr4", "0", "0") if not level else (
        f"$TCR_EL{level}", "$cpsr", "$HCR_EL2" if level == 2 else "0")
    output = debugger.run(
        f"hbreak *{function}", "continue", "thread apply all -ascending "
        f'printf "state %lu %lu %lu\\n", {", ".join(registers)}')
    return [
        (("4k", "64k", "16k")[control >> 14 & 3], cpsr >> 2 & 3, hcr >> 34 & 1)
        if level else ("5level" if control & CR4_LA57 else "4level", None, 0)
        for control, cpsr, hcr in (
            map(int, each.split())
            for each in re.findall(r"^state (.*)$", output, re.MULTILINE))]


@pytest.fixture(scope="module", params=BOOTS)
def run(request, open_lab):
    arch, level, options, fields = BOOTS[request.param]
    with open_lab(arch) as lab:
        debugger = Debugger(lab, "--run=mm.*,smp.*", "--duration=0.1",
                            "--skip=mm.shootdown,mm.spaces.global,*.other",
                            "--skip=mm.rules",
                            "--finish=poweroff", *options, **fields)
        # smp.online calls this once, when all the CPUs are in.
        states = [states_at(debugger, level, "smp_method")
                  for _ in FORMATS[arch]]
        debugger.resume()
        yield SimpleNamespace(
            arch=arch, level=level, e2h="--e2h=on" in options, states=states,
            report=debugger.guest.wait_for_report())


def test_the_suites_pass_in_each_format(run):
    assert run.report.verdict is Verdict.PASSED
    lacking = ("mm.contiguous" if run.arch == "x86_64"
               else "mm.user" if run.level == 2 and not run.e2h else None)
    assert run.report.names(Outcome.SKIP) == [
        f"{lacking}.{each}" for each in FORMATS[run.arch] if lacking]
    for each in FORMATS[run.arch]:
        assert any(note.startswith("4 CPUs, seed=") for note in
                   run.report.result(f"mm.stress.{each}").notes)


def test_gdb_sees_each_format_on_every_cpu(run):
    assert run.states == [[(each, run.level, run.e2h)] * 4
                          for each in FORMATS[run.arch]]


def test_a_halted_machine_keeps_the_chosen_format(lab):
    chosen = FORMATS[lab.arch][-1]
    debugger = Debugger(lab, "--run=mm.pages", f"--paging={chosen}",
                        "--finish=halt", cpu_count=1)
    level = 1 if lab.arch == "aarch64" else None
    assert states_at(debugger, level, "cpu_halt") == [(chosen, level, 0)]
    assert debugger.guest.wait_for_report().names(Outcome.PASS) == [
        f"mm.pages.{chosen}"]


@pytest.mark.parametrize("arch, cpu, option, reason", [
    ("x86_64", "qemu64", "--paging=5level", "this CPU has only 4level"),
    ("aarch64", "cortex-a57", "--paging=16k", "this CPU has only 4k, 64k"),
    ("aarch64", "cortex-a57", "--e2h=on",
     "firmware runs at EL1, and E2H belongs to EL2"),
])
def test_what_the_cpu_lacks_is_a_usage_error(
        open_lab, arch, cpu, option, reason):
    with open_lab(arch) as lab:
        report = lab.run(option, cpu=cpu, cpu_count=1)
        assert report.verdict is Verdict.USAGE
        assert report.usage_errors[0] == (
            f"{option}: {reason} (from LoadOptions)")


def qemu_pages(qmp):
    """From `info tlb`: each page's target and flags, by its address."""
    return {int(address, 16): (int(target, 16), flags)
            for address, target, flags in re.findall(
                r"^(\w{16}): (\w{16}) (\S{9})", qmp.monitor("info tlb"), re.M)}


def qemu_answer(qmp, pages, address):
    """`info tlb` flags huge pages without their size, so gva2gpa says whether
    the nearest one below reaches this far."""
    if qmp.translate(address) is None:
        return None
    start = next(each for each in (address >> shift << shift
                                   for shift in (12, 21, 30)) if each in pages)
    target, flags = pages[start]
    return (target + address - start, "P" in flags, "W" in flags,
            "X" not in flags, ("C" in flags) << 1 | ("T" in flags))


def image_answers(debugger, addresses):
    """Has the stopped CPU call the lookup that the image itself uses."""
    output = debugger.run(
        "set $space = 'live.c'::active",
        "set $lookup = (struct mm_translation (*)(void *, long))"
        "$space->lookup", *(line for address in addresses for line in (
            f"set $found = $lookup($space, {address:#x})",
            'printf "found %lu %u %u\\n", $found.address.value, '
            "$found.page_shift, $found.attrs")))
    return [(target, shift > 12, bool(attrs & PAGE_WRITE),
             bool(attrs & PAGE_EXEC), attrs & PAGE_TYPE) if shift else None
            for target, shift, attrs in (
                map(int, each.split())
                for each in re.findall(r"^found (.*)$", output, re.M))]


def choose_addresses(pages, generator):
    """Inside some pages of each kind, and just below them."""
    kinds = {}
    for start, (target, flags) in pages.items():
        at_edge = "P" not in flags and start - 4096 not in pages
        kinds.setdefault((flags, start == target, start % GIB == 0, at_edge),
                         []).append(start)
    return [address for (flags, _, aligned, _), starts in kinds.items()
            for start in generator.sample(starts, min(2, len(starts)))
            for address in (start - 1, start + generator.randrange(
                4096 if "P" not in flags else GIB if aligned else 2 << 20))]


def test_lookups_agree_with_info_tlb_over_random_layouts(open_lab):
    with open_lab("x86_64") as lab:
        debugger = Debugger(lab, "--run=mm.random", "--seed=1", "--repeat=2",
                            cpu_count=1)
        qmp = debugger.guest.qmp
        for seed, name in enumerate(FORMATS["x86_64"] * 2):
            # A test's mappings last until context_release().
            assert states_at(debugger, None, "context_release")[0][0] == name
            pages = qemu_pages(qmp)
            addresses = choose_addresses(pages, random.Random(seed))
            expected = [qemu_answer(qmp, pages, each) for each in addresses]
            assert dict(zip(addresses, image_answers(debugger, addresses))
                        ) == dict(zip(addresses, expected))
            # Holes; and small and huge pages, read-only and writable.
            assert len({each and each[1:3] for each in expected}) == 5


# Firmware allocates from the top down, so it never takes this page.
FIVE_LEVEL_ROOT = 64 << 20
FLIP_DEPTH = f"set $cr4 = (long)$cr4 ^ {CR4_LA57}"
TO_FIVE_LEVELS = f"set $cr3 = (long){FIVE_LEVEL_ROOT}", FLIP_DEPTH
TO_FOUR_LEVELS = f"set $cr3 = *(long *){FIVE_LEVEL_ROOT} - 3", FLIP_DEPTH


def hand_over_in_five_levels(debugger, folder):
    debugger.run_to("cpu_detect")
    (folder / "zeros").write_bytes(bytes(4096))
    debugger.run(f"restore {folder}/zeros binary {FIVE_LEVEL_ROOT}",
                 f"set *(long *){FIVE_LEVEL_ROOT} = (long)$cr3 + 3",
                 *TO_FIVE_LEVELS)


def test_firmware_in_five_levels_gets_them_back_and_goes_on(open_lab):
    """On one CPU, as this firmware would start the others in four."""
    with open_lab("x86_64") as lab:
        disk = lab.make_disk()
        tests = "--run=mm.pages,firmware.page-tables"
        disk.write_startup([f"plumb.efi {tests}"])
        debugger = Debugger(lab, tests, "--finish=return", cpu_count=1,
                            extra_arguments=tuple(boot_from_disk(disk.path)))
        hand_over_in_five_levels(debugger, lab.folder)
        debugger.resume()
        guest = debugger.guest
        first = guest.wait_for_report()
        guest.wait_for("UEFI Interactive Shell")
        guest.qemu.send(" ")
        for report in first, guest.wait_for_report():
            assert report.names(Outcome.PASS) == [
                "mm.pages.4level", "mm.pages.5level", "firmware.page-tables"]
        guest.wait_for_exit()
        assert guest.text.count("# 5 levels for 56 bits map ") == 2
        assert "not checked: firmware" not in guest.text
        assert guest.text.count("beside firmware, paging=5level") == 2


def test_a_takeover_from_five_levels_starts_cpus_in_both_depths(open_lab):
    with open_lab("x86_64") as lab:
        debugger = Debugger(lab, "--takeover", "--run=smp.online")
        hand_over_in_five_levels(debugger, lab.folder)
        # This firmware parks its other CPUs there, and only in four levels.
        debugger.run("hbreak *efi.boot->ExitBootServices", "continue",
                     *TO_FOUR_LEVELS)
        debugger.run("hbreak *cpu_run_in_world", "continue", *TO_FIVE_LEVELS)
        debugger.resume()
        assert debugger.guest.wait_for_report().names(Outcome.PASS) == [
            "smp.online.4level", "smp.online.5level"]
        assert "taking over, paging=5level" in debugger.guest.text


@pytest.mark.parametrize("limit, options, passing, skipping, reason", [
    (1 << 20, ["--takeover"], "mm.pages.5level", "smp.online.4level",
     "no memory below 1 MiB"),
    (1 << 32, [], "smp.online.4level", "mm.pages.5level",
     "no memory below 4 GiB"),
], ids=["1M", "4G"])
def test_a_lack_of_low_memory_skips_with_that_reason(
        open_lab, limit, options, passing, skipping, reason):
    with open_lab("x86_64") as lab:
        debugger = Debugger(lab, "--run=mm.pages,smp.online", *options)
        debugger.run_to("cpus_init")
        # Each AllocateMaxAddress up to the limit gets one page to choose from.
        debugger.run(
            "hbreak *efi.boot->AllocatePages "
            f"if $rcx == 1 && *(unsigned long *)$r9 < {limit}", *(
                line for each in (1 << 20, 1 << 32) if each <= limit
                for line in ("continue", "set *(long *)$r9 = 0xfff")))
        debugger.resume()
        report = debugger.guest.wait_for_report()
        assert report.verdict is Verdict.PASSED
        assert passing in report.names(Outcome.PASS)
        assert reason in report.result(skipping).reason
