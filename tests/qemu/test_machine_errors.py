"""NMIs, machine checks and SErrors, sent into a test that spins for good."""

import re
import time

from elf import Elf
from plumblib.log.ktap import Outcome, Verdict
from support.debugger import Debugger
from support.gdb import load_symbols
from support.guest import POLL_SECONDS, WAIT_SECONDS
from support.readers import backtrace

HANGS = "--run=selftest.hang,unwind.chain", "--timeout=100000"
NMI_COUNT = 8
NMI_VECTOR = 2
HLT = 0xf4

# Valid, uncorrected, enabled, with an address, and the context is corrupt.
BANK_STATUS = 0xb600000000000000
SERROR_SYNDROME = 0xbe000411
SERROR_VECTOR_FROM_SP_EL0 = 0x180


def start(lab, *options):
    guest = lab.boot(*HANGS, *options, cpu_count=1, memory_mib=512)
    return guest, int(guest.wait_for(r"base=(\w+)")[1], 16)


def tick_is_pending(guest):
    """The 8254's output stays high until the handler of its NMI has run."""
    guest.qmp.monitor("o /b 0x43 0xe2")
    return int(guest.qmp.monitor("i /b 0x40").split()[-1], 16) & 0x80


def stop_in_the_spin(lab, guest, base, between_ticks=False):
    """Leaves the machine stopped there."""
    functions = sorted((each.address, each.name)
                       for each in Elf(lab.elf).symbols() if each.is_function)
    deadline = time.monotonic() + WAIT_SECONDS
    guest.wait_for("# RUN selftest.hang")
    while time.monotonic() < deadline:
        guest.qmp.execute("stop")
        pc = int(re.search(r"(?:RIP|PC)=(\w+)",
                           guest.qmp.monitor("info registers"))[1], 16)
        names = [name for address, name in functions if address <= pc - base]
        if names and names[-1].startswith("hang_leaf") and not (
                between_ticks and tick_is_pending(guest)):
            return
        guest.qmp.execute("cont")
        time.sleep(POLL_SECONDS)
    raise AssertionError("the test never came to its spin")


def check_report(result, pattern):
    assert result.outcome is Outcome.FAIL
    assert re.search(f"FAIL CPU 0: {pattern}", "\n".join(result.notes), re.S)
    assert "hang_leaf" in [each.function for each in backtrace(result.notes)]


def check_the_run_ended(report):
    assert report.verdict is Verdict.FAILED
    assert report.results[-1].reason == "the machine reported a hardware error"


def test_each_nmi_is_reported_once_and_a_machine_check_ends_the_run(open_lab):
    with open_lab("x86_64") as lab:
        guest, base = start(lab, f"--repeat={NMI_COUNT + 1}")
        for command in [*NMI_COUNT * ["nmi"],
                        f"mce 0 1 {BANK_STATUS:#x} 0x5 0x1234000 0"]:
            # A machine check would strike inside a pending tick's handler.
            stop_in_the_spin(lab, guest, base, command != "nmi")
            assert guest.qmp.monitor(command) == ""
            guest.qmp.execute("cont")
        report = guest.wait_for_report()

        *interrupted, checked = report.results[::2]
        for result in interrupted:
            check_report(result, "non-maskable interrupt")
        assert guest.text.count("non-maskable interrupt") == NMI_COUNT
        assert len(report.names(Outcome.PASS)) == NMI_COUNT
        check_report(checked, f"machine check.* bank=0+1 +status="
                     f"{BANK_STATUS:x} +addr=0+1234000")
        check_the_run_ended(report)


def test_an_nmi_that_merges_with_a_tick_of_the_watchdog_is_not_lost(open_lab):
    """One tick's handler is held up until both it and the next tick wait."""
    with open_lab("x86_64") as lab:
        guest, base = start(lab)
        stop_in_the_spin(lab, guest, base)
        guest.gdb(load_symbols(lab.elf, base), "hbreak *interrupt_run",
                  "continue", "monitor nmi", "set $pc = clock_delay_us",
                  "set $rdi = 200000")
        report = guest.wait_for_report()
        check_report(report.results[0], "non-maskable interrupt")
        assert report.names(Outcome.PASS) == ["unwind.chain"]


def test_an_nmi_or_a_machine_check_waits_for_a_change_of_depth(open_lab):
    """On the bridge, with paging on and off, and around firmware calls."""
    with open_lab("x86_64") as lab:
        debugger = Debugger(lab, "--run=mm.pages", "--repeat=3", cpu_count=1,
                            memory_mib=512)
        # Past the three instructions that turn paging off.
        unpaged = ("(char *)'bridge.c'::pages + "
                   "((char *)&x86_flip32 - (char *)&x86_trampoline) + 10")
        paged = "&x86_flipped"
        debugger.run_to("bridge_flip_depth")
        for place, command in (
                (paged, "nmi"), (unpaged, "nmi"),
                (unpaged, f"mce 0 1 {BANK_STATUS:#x} 0x5 0x1234000 0")):
            assert debugger.values("(long)$cr0 >> 31 & 1", after=(
                f"hbreak *({place})", "continue", f"monitor {command}")) == [
                place == paged]
            debugger.run("hbreak *crash_report", "continue")
        debugger.resume()
        check_the_run_ended(debugger.guest.wait_for_report())
        assert re.findall(r"FAIL CPU 0: ([a-z -]+) \(", debugger.guest.text
                          ) == [*2 * ["non-maskable interrupt"],
                                "machine check"]


def test_an_nmi_just_before_a_halt_does_not_leave_the_cpu_asleep(open_lab):
    """What should have ended the halt may come as the NMI returns."""
    with open_lab("x86_64") as lab:
        # Without the 8254, the NMI pin stays one.
        debugger = Debugger(lab, *HANGS, cpu_count=1, memory_mib=512,
                            board_options=("pit=off",))
        debugger.run_to("hang_leaf")
        # Whether a CPU halts by itself depends on the host's timing.
        halt = "((long)&x86_halt + 1)"
        assert debugger.values(
            f"*(unsigned char *){halt}", "$frame->vector",
            f"$frame->unwind.registers.pc - {halt}", f"$frame->rip - {halt}",
            after=(f"set $pc = {halt}", "monitor nmi",
                   "hbreak *x86_handle_interrupt", "continue",
                   "set $frame = ((struct trap *)$rdi)->frame")
        ) == [HLT, NMI_VECTOR, 0, 1]


def test_an_serror_ends_the_run(open_lab):
    """QEMU cannot raise one, so gdb does what the CPU would."""
    with open_lab("aarch64") as lab:
        guest, base = start(lab)
        stop_in_the_spin(lab, guest, base)
        guest.gdb(
            load_symbols(lab.elf, base),
            # The stub cannot write system registers, so the guest does.
            "set $spin = $pc", "set $state = $cpsr", "set $kept = $x0",
            "set $code = *(unsigned *)$spin",
            *(command for encoding, value in (
                (0xd5185200, SERROR_SYNDROME),  # msr esr_el1, x0
                (0xd5184020, "$spin"),  # msr elr_el1, x0
                (0xd5184000, "$state"),  # msr spsr_el1, x0
            ) for command in (
                f"set *(unsigned *)$spin = {encoding}", f"set $x0 = {value}",
                "stepi", "set $pc = $spin")),
            "set $x0 = $kept", "set *(unsigned *)$spin = 0xd50041bf",
            "set $cpsr = $state | 0x3c0", "stepi",  # msr spsel, #1
            "set *(unsigned *)$spin = $code",
            f"set $pc = $VBAR + {SERROR_VECTOR_FROM_SP_EL0}")
        report = guest.wait_for_report()
        check_report(report.results[0], f"SError .*ESR {SERROR_SYNDROME:#x}")
        check_the_run_ended(report)
