"""Each way of starting the other CPUs, and CPUs that do not come."""

import re
import struct
import subprocess
import time

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import Machine
from support.debugger import Debugger
from support.guest import WAIT_SECONDS
from support.patch import ENDLESS_LOOP, patched_image

SUITES = "--run=smp.*,mm.tlb"
PSCI_CPU_ON = 0xc4000003
PSCI_ON_PENDING = -5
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


def assert_points_to_takeover(guest, reason):
    report = guest.wait_for_report()
    assert report.verdict is Verdict.PASSED
    assert {each.reason for each in report.results
            if each.name.startswith("smp.")} == {f"{reason}; try --takeover"}
    assert f"only the boot CPU is tested: {reason}" in guest.text


def test_firmware_may_refuse_to_start_cpus_without_blocking(open_lab):
    with open_lab("x86_64") as lab:
        stub = lab.folder / "unsupported.bin"
        # movabs $EFI_UNSUPPORTED, %rax; ret
        stub.write_bytes(b"\x48\xb8" + struct.pack("<Q", 1 << 63 | 3)
                         + b"\xc3")
        debugger = Debugger(lab, "--run=smp.online,unwind.chain", cpu_count=2)
        debugger.run_to("smp_start")
        entry, = debugger.values("'mp.c'::services->startup_all_aps")
        debugger.run(f"restore {stub} binary {entry:#x}")
        debugger.resume()
        assert_points_to_takeover(
            debugger.guest, "firmware would not start the other CPUs")
        assert "StartupAllAPs" in debugger.guest.text


def test_a_cpu_that_firmware_keeps_running_is_no_failure(open_lab):
    with open_lab("aarch64") as lab:
        page = lab.folder / "sleep.bin"
        # 1: wfi; b 1b
        page.write_bytes(struct.pack("<2I", 0xd503207f, 0x17ffffff))
        debugger = Debugger(lab, "--run=smp.online,unwind.chain", cpu_count=2)
        debugger.run_to("cpu_detect")
        debugger.run(f"restore {page} binary {SPIN_PAGE:#x}",
                     "call ((int (*)(long, long, long, long))arm_call_hvc)"
                     f"({PSCI_CPU_ON:#x}, 1, {SPIN_PAGE:#x}, 0)")
        debugger.resume()
        assert_points_to_takeover(
            debugger.guest, "firmware keeps other CPUs running")


def test_a_takeover_retries_cpu_on_and_powers_off_through_psci(open_lab):
    with open_lab("aarch64") as lab:
        debugger = Debugger(lab, "--run=smp.online", "--paging=4k",
                            "--takeover", "--finish=poweroff", cpu_count=2)
        loop, = struct.unpack("<I", ENDLESS_LOOP["aarch64"])
        debugger.run(f"set *(unsigned *)efi_poweroff = {loop}",
                     f"hbreak *arm_call_hvc if $x0 == {PSCI_CPU_ON}",
                     "continue", f"set $x0 = {PSCI_ON_PENDING}",
                     "set $pc = $x30")
        debugger.resume()
        assert_all_pass(debugger.guest.wait_for_report(), 2, "PSCI, by HVC")
        debugger.guest.wait_for_exit()


def test_a_takeover_resets_through_psci(open_lab):
    with open_lab("aarch64") as lab:
        guest = lab.boot(
            "--run=unwind.chain", "--takeover", "--finish=reset", cpu_count=1,
            image=patched_image(lab, "efi_reset", ENDLESS_LOOP["aarch64"]),
            extra_arguments=("-S",))
        guest.qmp.execute("cont")
        assert guest.qmp.wait_for_event("SHUTDOWN")["reason"] == "guest-reset"


def test_a_takeover_parks_cpus_halted_with_a_handler_for_errors(open_lab):
    with open_lab("x86_64") as lab:
        guest = lab.boot("--run=smp.online", "--takeover", cpu_count=2)
        assert_all_pass(guest.wait_for_report(), 2, "INIT and SIPI, by xAPIC")

        def registers():
            return guest.qmp.monitor("info registers", cpu=1)

        # After INIT it would be in real mode, and deaf to SMIs.
        assert "CS64" in registers()
        assert int(re.search(r"CR3=(\w+)", registers())[1], 16) < 1 << 20
        stack_top = int(re.search(r"RSP=(\w+)", registers())[1], 16)
        # The handler never returns, so only its frame shows that it ran.
        frame = stack_top - 40
        assert guest.qmp.read_physical(frame, 8) == bytes(8)
        guest.qmp.monitor("mce 1 1 0xb000000000000000 0x5 0 0")
        deadline = time.monotonic() + WAIT_SECONDS
        while guest.qmp.read_physical(frame, 8) == bytes(8):
            assert time.monotonic() < deadline
        assert "CS64" in registers()
