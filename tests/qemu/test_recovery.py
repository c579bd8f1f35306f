"""Crashes, hangs and profiles, and what still works after them.

The guests' clocks count instructions, so a timeout strikes at the same place
however busy the host is.
"""

import re
from collections import Counter
from types import SimpleNamespace

import pytest

from plumblib.log import folded, ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.log.symbolize import symbolize
from support.patch import ENDLESS_LOOP, UNDEFINED_INSTRUCTION, patched_image
from support.readers import addr2line, backtrace

COUNTED = {"count_instructions": True, "cpu_count": 2, "memory_mib": 512}
INNERMOST = {
    "selftest.crash": ["crash_leaf", "crash_middle", "crash_outer"],
    "selftest.overflow": ["overflow_stack"] * 3,
    "selftest.hang": ["hang_leaf", "hang_outer"],
}
# Each is followed by a test that must pass.
FOLLOWERS = ["unwind.chain", "unwind.fault", "smp.signals"]
SELFTESTS = "--timeout=0.5 --run=" + ",".join(
    name for pair in zip(INNERMOST, FOLLOWERS) for name in pair)
FORMATS = {"x86_64": "4level", "aarch64": "4k"}
STRESS = "--run=mm.stress --paging={format} --duration=0.2"
COMMANDS = {
    "beside-0": f"plumb {SELFTESTS}",
    "beside-1": f"plumb {SELFTESTS} --cpu=1 --profile",
    "stress": "plumb --run=mm.pages,mm.stress,smp.online --paging={format} "
              "--duration=100 --timeout=1 --repeat=2",
    "reporter": "broken --run=selftest.crash,unwind.chain",
    "pmu": f"plumb {STRESS} --profile-source=pmu",
    "timer": f"plumb {STRESS} --profile > profile.txt",
    "again": "plumb --run=unwind.*,profile.*,mm.user",
    "takeover-0": f"plumb {SELFTESTS} --takeover --finish=poweroff",
}


@pytest.fixture(scope="module")
def shell(arch, open_lab):
    with open_lab(arch) as lab:
        disk = lab.make_disk()
        disk.write("broken.efi", patched_image(
            lab, "mm_lookup_traced", UNDEFINED_INSTRUCTION[arch]).read_bytes())
        guest = lab.boot_shell(disk, [
            line for command in COMMANDS.values() for line in (
                command.format(format=FORMATS[arch]), "echo NEXT")],
            **COUNTED)
        guest.wait_for_exit(600)
        texts = dict(zip(COMMANDS, guest.text.split("\nNEXT"), strict=True))
        texts["timer"] = disk.read("profile.txt").decode("utf-16")
        texts["takeover-1"] = lab.run_to_end(
            *SELFTESTS.split(), "--takeover", "--cpu=1", **COUNTED).text
        yield SimpleNamespace(lab=lab, disk=disk, texts=texts, reports={
            name: ktap.parse(text.encode()) for name, text in texts.items()})


def notes_of(report, name):
    return "\n".join(report.result(name).notes)


def functions_of(report, name):
    return [each.function for each in backtrace(report.result(name).notes)]


@pytest.mark.parametrize("cpu", [0, 1])
@pytest.mark.parametrize("mode", ["beside", "takeover"])
def test_each_selftest_fails_alone_with_a_right_backtrace(shell, mode, cpu):
    report = shell.reports[f"{mode}-{cpu}"]
    assert report.verdict is Verdict.FAILED
    assert report.names(Outcome.FAIL) == list(INNERMOST)
    assert report.names(Outcome.PASS) == FOLLOWERS
    assert "with interrupts masked" in notes_of(report, "selftest.hang")

    for name, innermost in INNERMOST.items():
        assert set(re.findall(r"FAIL CPU (\d+)", notes_of(report, name))) == {
            str(cpu)}
        functions = functions_of(report, name)
        assert functions[:len(innermost)] == innermost
        frames = backtrace(report.result(name).notes)
        assert functions == [function for function, _ in addr2line(shell.lab, (
            each.address - bool(depth) for depth, each in enumerate(frames)))]


def test_the_shell_and_the_image_work_afterwards(shell):
    assert shell.reports["again"].verdict is Verdict.PASSED
    saved = ktap.parse(shell.disk.read("plumb-0007.log"))
    assert saved.results == shell.reports["again"].results


def test_symbolize_leads_to_the_faulting_call(shell, build, root):
    pieces = []
    assert not symbolize(
        shell.texts["beside-0"].splitlines(), build, None, pieces.append)
    text = "".join(pieces)
    places = re.search(
        r"crash_leaf\+\w+\n# +at \S+ in mmio_write64, inlined\n# +at (\S+)\n"
        r".* crash_middle\+\w+\n# +at (\S+)\n", text).groups()
    assert [(root / file).read_text().splitlines()[int(line) - 1].strip()
            for file, line in (each.split(":") for each in places)] == [
                "mmio_write64(vaddr(0), 1);", "crash_leaf();"]


def test_a_test_that_crashes_or_hangs_gets_its_profile(shell):
    assert re.search(r"^FAULTED \S*crash_middle;crash_leaf 1$", notes_of(
        shell.reports["beside-1"], "selftest.crash"), re.MULTILINE)
    assert re.search(r"^FOLDED \S*selftest_hang;", notes_of(
        shell.reports["beside-1"], "selftest.hang"), re.MULTILINE)


def test_the_ticks_of_a_masked_cpu_are_sampled_or_counted_as_lost(shell):
    notes = notes_of(shell.reports["beside-1"], "selftest.hang")
    sampled = re.findall(r"^FOLDED \S*hang_leaf (\d+)$", notes, re.MULTILINE)
    lost = re.search(r"lost=(\d+)", notes)[1]
    assert 300 < sum(map(int, [*sampled, lost])) < 600


def test_a_timeout_under_stress_stops_every_cpu_and_frees_all(shell):
    report = shell.reports["stress"]
    assert [each.outcome for each in report.results] == 2 * [
        Outcome.PASS, Outcome.FAIL, Outcome.PASS]
    pages, stress, online, pages_again = report.results[:4]
    assert "still running after the timeout" in "".join(stress.notes)
    assert "2 of 2 CPUs are online" in "".join(online.notes)

    # The same test gets the same frame at the same address as before.
    before, after = (re.search(
        r"lookup (\w+)\w{3}: (\w+)\w{3}, page size 4 KiB", "".join(each.notes)
    ).groups() for each in (pages, pages_again))
    assert after == before


def test_a_fault_in_the_reporter_is_reported_too(shell):
    report = shell.reports["reporter"]
    assert re.search(
        r"(?s)FAIL CPU 0: [^\n]*write at 0x0.*FAIL CPU 0: while reporting: "
        r"(invalid opcode|undefined instruction).*-- exception --",
        notes_of(report, "selftest.crash"))
    functions = functions_of(report, "selftest.crash")
    assert functions[0] == "mm_lookup_traced"
    assert functions.index("crash_report") < functions.index("crash_leaf")
    assert report.names(Outcome.PASS) == ["unwind.chain"]


def check_profile_of_stress(text, source):
    """Only the boot CPU comes to the work by way of the test's function."""
    assert ktap.parse(text.encode()).verdict is Verdict.PASSED
    stacks = folded.gather(
        text.splitlines(), faults=False, pattern="mm.stress", run=None)
    assert f"PROFILE source={source} hz=1000 samples={stacks.total()} " in text
    by_boot_cpu = Counter()
    for stack, count in stacks.items():
        if "work" in stack.split(";"):
            by_boot_cpu["mm_stress" in stack] += count
    assert by_boot_cpu[True] and by_boot_cpu[False]


def test_the_timer_samples_every_cpu(shell):
    check_profile_of_stress(shell.texts["timer"], "timer")


def test_the_pmu_samples_every_cpu_or_says_why_not(shell):
    if shell.lab.arch == "aarch64":
        check_profile_of_stress(shell.texts["pmu"], "pmu")
    else:
        assert ("# WARN --profile unavailable: no profile: the PMU's cycle "
                "counter") in shell.texts["pmu"]
        assert shell.reports["pmu"].verdict is Verdict.PASSED


def test_the_profiler_and_el0_work_at_el2_with_e2h(open_lab):
    unprivileged = ["profile.user", "unwind.user", "unwind.user-forged",
                    "mm.user.4k"]
    tests = f"--paging=4k --run={','.join(unprivileged)}"
    with open_lab("aarch64") as lab:
        guest = lab.boot_shell(lab.make_disk(), [
            f"plumb {STRESS.format(format='4k')} --profile-source=pmu",
            f"plumb {tests},profile.* --e2h=on",
            f"plumb {tests},pci.config --e2h=off"],
            board_options=("virtualization=on",), **COUNTED)
        guest.wait_for_exit(600)
        check_profile_of_stress(guest.text.split("\n# Plumb")[1], "pmu")
        _, with_e2h, without = ktap.parse_runs(guest.serial)
        assert with_e2h.counts == (8, 0, 0)
        assert without.names(Outcome.SKIP) == unprivileged
        assert all("--e2h=on" in without.result(name).reason
                   for name in unprivileged)


def test_the_profiler_and_unprivileged_code_work_as_firmware_starts_us(shell):
    report = shell.reports["again"]
    skipped = ["profile.pmu"] if shell.lab.arch == "x86_64" else []
    assert report.names(Outcome.SKIP) == skipped
    assert {"profile.timer", "profile.user", "unwind.user",
            f"mm.user.{FORMATS[shell.lab.arch]}"} <= set(
                report.names(Outcome.PASS))


@pytest.mark.parametrize("arch, board, interrupts", [
    ("x86_64", (), "masked"), ("x86_64", ("pit=off",), "open"),
    ("aarch64", ("gic-version=3",), "masked"),
], ids=["x86_64", "x86_64-no-pit", "aarch64"])
def test_a_hang_on_a_lone_cpu_is_broken(open_lab, arch, board, interrupts):
    with open_lab(arch) as lab:
        report = lab.run(
            "--run=selftest.hang,unwind.chain", "--timeout=0.5",
            board_options=board, **{**COUNTED, "cpu_count": 1})
        assert f"interrupts {interrupts}" in notes_of(report, "selftest.hang")
        assert functions_of(report, "selftest.hang")[0] == "hang_leaf"
        assert report.names(Outcome.PASS) == ["unwind.chain"]


def test_an_8254_whose_nmi_never_comes_is_not_trusted(open_lab):
    """The HPET takes its route, and smp.signals sends other NMIs."""
    with open_lab("x86_64") as lab:
        guest = lab.boot_shell(lab.make_disk(), [
            "mm FED00010 3 -w 4 -MMIO -n",
            "plumb.efi --run=smp.signals,selftest.hang --timeout=0.5"],
            **COUNTED)
        report = guest.wait_for_report()
        assert "interrupts open" in notes_of(report, "selftest.hang")
        assert functions_of(report, "selftest.hang")[0] == "hang_leaf"


def test_a_timer_that_never_interrupts_is_named(open_lab):
    with open_lab("aarch64") as lab:
        ret = (0xd65f03c0).to_bytes(4, "little")
        guest = lab.run_to_end(
            "--run=selftest.hang", **{**COUNTED, "cpu_count": 1},
            image=patched_image(lab, "timer_set", ret))
        assert "# WARN machine timer: no timer's interrupt" in guest.text
        assert "nothing could end a hang" in guest.text


def test_a_cpu_that_cannot_be_stopped_ends_the_run(lab):
    """It hangs in the handler that was to stop it."""
    report = lab.run(
        "--run=selftest.hang,unwind.chain", "--timeout=0.5", "--cpu=1",
        "--profile=10", **COUNTED,
        image=patched_image(lab, "stop_other_cpu", ENDLESS_LOOP[lab.arch]))
    assert report.verdict is Verdict.FAILED
    assert re.search(r"(?s)FAIL CPU 1 cannot be interrupted.*PROFILE .*"
                     r"FAIL the run ends here",
                     notes_of(report, "selftest.hang"))
    assert report.result("unwind.chain").reason == "a CPU is out of control"
