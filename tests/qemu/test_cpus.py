"""Each way of starting the other CPUs, and CPUs that do not come."""

import re
import struct
import subprocess

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import Machine
from support.debugger import Debugger

SUITES = "--run=smp.*,mm.tlb"
PSCI_CPU_ON = 0xc4000003
TOOL_SECONDS = 60


def assert_all_pass(report, count, method):
    assert report.verdict is Verdict.PASSED
    assert not report.names(Outcome.SKIP)
    assert {note for each in report.results for note in each.notes
            if "are online" in note} == {
        f"{count} of {count} CPUs are online, through {method}"}


@pytest.mark.parametrize("options, method", [
    ([], "MP Services"), (["--takeover"], "INIT and SIPI, by xAPIC")],
    ids=["beside", "takeover"])
def test_sparse_apic_ids_and_no_gigabyte_pages(open_lab, options, method):
    with open_lab("x86_64") as lab:
        guest = lab.run_to_end(
            SUITES, "--run=mm.split,mm.stress", "--duration=0.1", *options,
            cpu="max,pdpe1gb=off", cpu_count=6,
            extra_arguments=("-smp", "6,sockets=2,cores=3"))
        assert_all_pass(guest.report, 6, method)


def test_signals_reach_a_second_cluster(open_lab):
    with open_lab("aarch64") as lab:
        assert_all_pass(lab.run(
            "--run=smp.online,smp.signals", "--paging=4k", cpu_count=17,
            board_options=("gic-version=3",)), 17, "PSCI, by HVC")


def test_the_shell_goes_on_and_the_cpus_start_again(lab):
    command = [f"plumb.efi {SUITES}", "echo STATUS %lasterror%"]
    guest = lab.boot_shell(lab.make_disk(), command * 2)
    for _ in range(2):
        assert_all_pass(guest.wait_for_report(), 4, {
            "x86_64": "MP Services", "aarch64": "PSCI, by HVC"}[lab.arch])
        guest.wait_for("^STATUS 0x0$")
    guest.wait_for_exit()


def assert_goes_on_without_cpu_2(guest, why):
    report = guest.wait_for_report()
    assert report.verdict is Verdict.FAILED
    assert not report.names(Outcome.SKIP)
    assert report.names(Outcome.FAIL) == [
        each.name for each in report.results if "smp.online" in each.name]
    assert "# 3 of 4 CPUs are online" in guest.text
    assert re.findall(r"# CPU (\d) \(ID \w+\) is left out: (.*)",
                      guest.text) == [("2", why)]


SILENT = "it did not answer in time, in ms: 5000"


@pytest.mark.parametrize("arch, options, why", [
    ("x86_64", [], SILENT), ("x86_64", ["--takeover"], SILENT),
    ("aarch64", [], "PSCI refused CPU_ON, with status: -2"),
], ids=["mp-services", "sipi", "psci"])
def test_a_listed_cpu_that_is_absent_is_reported(open_lab, arch, options, why):
    with open_lab(arch) as lab:
        debugger = Debugger(lab, SUITES, "--finish=poweroff", *options)
        debugger.run("hbreak *cpus_init", "continue",
                     "set machine->cpus[2].id = 7")
        debugger.resume()
        assert_goes_on_without_cpu_2(debugger.guest, why)


def test_a_cpu_that_may_yet_come_keeps_the_image_loaded(open_lab):
    with open_lab("aarch64") as lab:
        debugger = Debugger(lab, SUITES)
        debugger.run(
            f"hbreak *arm_call_hvc if $x0 == {PSCI_CPU_ON} && $x1 == 2",
            "continue", "set $x2 = cpu_halt")
        debugger.resume()
        assert_goes_on_without_cpu_2(debugger.guest, SILENT)
        assert debugger.guest.wait_for("halting instead|BdsDxe")[0] == (
            "halting instead")


def test_a_core_without_the_granule_turns_itself_off(open_lab):
    """QEMU's cores are all alike, so gdb changes what counts as a lack."""
    with open_lab("aarch64") as lab:
        debugger = Debugger(lab, "--run=smp.online", "--paging=4k",
                            "--finish=return", cpu_count=2)
        flushes = re.findall(r"^flushed (\d+) (\d+)$", debugger.run(
            "hbreak *launch_cpus", "continue", "dprintf *mmu_flush_cache,"
            '"flushed %lu %lu\\n", $x0, $x1', "hbreak *arm_call_hvc",
            "continue", "set arm_start.missing[1].value = "
            "$ID_AA64MMFR0_EL1 & arm_start.missing[1].mask"), re.MULTILINE)
        # What the core reads with its caches off has been cleaned by then.
        assert [int(word) for each in flushes for word in each] == (
            debugger.values("&arm_start", "sizeof(arm_start)",
                            "cpus", "2 * sizeof(*cpus)"))
        debugger.resume()
        guest = debugger.guest
        assert guest.wait_for_report().verdict is Verdict.FAILED
        assert "left out: it lacks this format's granule, in KiB: 4" in (
            guest.text)
        assert guest.wait_for("halting instead|BdsDxe")[0] == "BdsDxe"


# Firmware allocates from the top down, so it never takes this page.
SPIN_PAGE = 0x48000000
# The last two CPUs share a word, as all do on some boards.
RELEASE_WORDS = {1: SPIN_PAGE + 0x100, 2: SPIN_PAGE + 0x108,
                 3: SPIN_PAGE + 0x108}
SPIN_LOOP = struct.pack(
    "<5I",
    0xf9400001,  # 1: ldr x1, [x0]
    0xb5000061,  # cbnz x1, 2f
    0xd503205f,  # wfe
    0x17fffffd,  # b 1b
    0xd61f0020)  # 2: br x1


def spin_table_machine(folder):
    """QEMU's own device tree, with a spin table in place of PSCI."""
    tree = folder / "spin.dtb"
    commands = [Machine("aarch64", board_options=(
        "acpi=off", f"dumpdtb={tree}")).command([])]
    for cpu, word in RELEASE_WORDS.items():
        node = [tree, f"/cpus/cpu@{cpu}"]
        commands += [
            ["fdtput", "-ts", *node, "enable-method", "spin-table"],
            ["fdtput", "-tx", *node, "cpu-release-addr", "0", f"{word:x}"]]
    for command in commands:
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL,
                       timeout=TOOL_SECONDS)
    return {"board_options": ("acpi=off", f"dtb={tree}")}


def test_a_spin_table_starts_the_cpus_again_and_again(open_lab):
    with open_lab("aarch64") as lab:
        page = lab.folder / "spin.bin"
        page.write_bytes(SPIN_LOOP.ljust(4096, b"\0"))
        debugger = Debugger(lab, "--takeover", SUITES,
                            **spin_table_machine(lab.folder))
        debugger.run_to("cpu_detect")
        # PSCI passes its last argument on in x0.
        debugger.run(f"restore {page} binary {SPIN_PAGE:#x}", *(
            "call ((int (*)(long, long, long, long))arm_call_hvc)"
            f"({PSCI_CPU_ON:#x}, {cpu}, {SPIN_PAGE:#x}, {word:#x})"
            for cpu, word in RELEASE_WORDS.items()))
        debugger.resume()
        assert_all_pass(debugger.guest.wait_for_report(), 4, "a spin table")


def test_a_spin_table_is_left_alone_beside_firmware(open_lab):
    with open_lab("aarch64") as lab:
        guest = lab.run_to_end("--run=smp.online,mm.guards",
                               **spin_table_machine(lab.folder))
        reason = (
            "a CPU cannot go back to firmware's spin table; try --takeover")
        assert {each.reason for each in guest.report.results
                if each.name.startswith("smp.")} == {reason}
        assert ("# WARN machine cpus: 4 CPUs are listed, but only the boot "
                f"CPU is tested: {reason}") in guest.text
