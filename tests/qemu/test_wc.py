"""The wc. tests on sound windows, on broken ones and on the screen."""

import re
from types import SimpleNamespace

import pytest

import pe
from elf import Elf
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import NS_PER_INSTRUCTION, WINDOW_BYTES, WINDOW_GRANT
from support.debugger import Debugger
from support.pattern import first_difference, pattern

TESTS = [f"wc.{name}" for name in (
    "blocks", "counters", "cpus", "effective", "handoff", "integrity",
    "latency", "matrix", "ordering", "partial", "patterns", "reads",
    "throughput", "unaligned", "widths")]
MAPPINGS = ("uncached", "combining")
# Those that QEMU's `max` has.
SEQUENCES = {
    "x86_64": ["loop", "mov", "rep-movsq", "sse2", "non-temporal", "avx"],
    "aarch64": ["loop", "str", "stp", "st1"],
}
LOADS = {
    "x86_64": ["mov", "rep-movsb", "rep-movsq", "sse2", "avx", "stream16",
               "stream32"],
    "aarch64": ["ldr", "ldp", "ld1", "ldnp"],
}
# The boot CPU is not in the first node, and the last node has no CPU.
NODES = ("-object", "memory-backend-ram,id=ram,size=4G",
         "-numa", "node,cpus=2,memdev=ram", "-numa", "node,cpus=0-1",
         "-numa", "node", "-smp", "sockets=3,cores=1")
# So that a loaded host leaves time for every burst.
NO_HURRY = "--timeout=3000"
EMPTY = ("-device", "pci-testdev,membar=1M")
EMPTY_GRANT = "--bar=1b36:0005/2@0+64K"


def notes(report, name):
    return "\n".join(report.result(name).notes)


@pytest.fixture(scope="module")
def boot(arch, open_lab):
    """A sound window, and as the second a BAR with nothing behind it."""
    with open_lab(arch) as lab:
        report = lab.run(
            "--run=wc.*", "--wc-partial", WINDOW_GRANT, EMPTY_GRANT, NO_HURRY,
            cpu_count=3, extra_arguments=(*EMPTY, *NODES))
        yield SimpleNamespace(arch=arch, report=report,
                              window=lab.window.read_bytes())


def test_every_test_passes_and_leaves_the_pattern(boot):
    assert boot.report.names(Outcome.PASS) == [
        name for name in TESTS if name != "wc.counters"]
    assert "--wc-counter" in boot.report.result("wc.counters").reason
    assert not first_difference(boot.window, pattern(
        boot.report.result("wc.blocks"), 0, WINDOW_BYTES))


def test_every_test_says_what_is_wrong_with_an_empty_bar(boot):
    # That is what each board makes of a read that nothing answers.
    cause = {"x86_64": "; rejected: ", "aarch64": "; all ones: "}[boot.arch]
    assert boot.report.names(Outcome.FAIL) == [
        f"{name}.grant2" for name in TESTS]
    for name in boot.report.names(Outcome.FAIL):
        assert cause in notes(boot.report, name)


def test_the_patterns_cover_the_grant_and_stop_at_an_empty_bar(boot):
    assert "address bits 0x1ffff8 work; every word of 2 MiB is intact" in (
        notes(boot.report, "wc.patterns"))
    for name in ("wc.blocks", "wc.patterns"):
        written, = re.findall(r"write_bytes=(\d+)",
                              notes(boot.report, f"{name}.grant2"))
        assert int(written) <= 128


def test_each_sequence_goes_through_each_mapping(boot):
    text = notes(boot.report, "wc.integrity")
    assert re.findall(r"intact through the (\w+) mapping: (.*)", text) == [
        (each, " ".join(SEQUENCES[boot.arch])) for each in MAPPINGS]
    assert re.findall(r"memory type of the \w+ mapping: (.*?),", text) == {
        "x86_64": ["UC", "WC"],
        "aarch64": ["Device-nGnRE", "Normal non-cacheable"]}[boot.arch]


@pytest.mark.parametrize("name, points", [
    ("wc.throughput", [*(64 << 2 * n for n in range(8)), WINDOW_BYTES]),
    ("wc.cpus", [1, 2, 3])])
def test_there_is_a_curve_for_each(boot, name, points):
    curves = re.findall(r"^CURVE id=(\S+) x=\w+ unit=MB/s (.*)$",
                        notes(boot.report, name), re.MULTILINE)
    assert [each for each, _ in curves] == [
        f"{name}.{mapping}.{sequence}"
        for mapping in MAPPINGS for sequence in SEQUENCES[boot.arch]]
    for _, text in curves:
        assert re.fullmatch(" ".join(rf"{x}=\d+\.\d{{3}}" for x in points),
                            text)


def test_latencies_are_ranked_and_the_observer_saw_the_writer(boot):
    values = {each.name: each.value for each in boot.report.metrics}
    for mapping in MAPPINGS:
        ranks = [values[f"wc.latency.{mapping}.{rank}"]
                 for rank in ("min", "median", "p99")]
        assert ranks == sorted(ranks)
    assert values["wc.handoff.observed"] >= 2 * len(SEQUENCES[boot.arch])


def metric_names(report, prefix):
    return [each.name.removeprefix(prefix) for each in report.metrics
            if each.name.startswith(prefix)]


def test_each_load_has_a_rate_and_no_curve_has_a_cliff(boot):
    assert metric_names(boot.report, "wc.reads.") == [
        f"{mapping}.{load}"
        for mapping in MAPPINGS for load in LOADS[boot.arch]]
    assert "WARN" not in notes(boot.report, "wc.throughput")


def rows_of(report):
    return re.findall(r"^(\w+) has (\d+) of .* on CPU (\d+)",
                      notes(report, "wc.matrix"), re.MULTILINE)


def test_the_matrix_has_a_row_for_each_node_with_cpus(boot):
    assert "by node, from the SRAT" in notes(boot.report, "wc.matrix")
    assert rows_of(boot.report) == [("node0", "1", "2"), ("node1", "2", "0")]
    assert metric_names(boot.report, "wc.matrix.") == [
        f"node{node}.{mapping}.{measure}" for node in (0, 1)
        for mapping in MAPPINGS for measure in ("write", "latency")]


def test_without_nodes_the_rows_are_sockets(lab):
    report = lab.run(
        "--run=wc.matrix", WINDOW_GRANT, cpu_count=4, memory_mib=256,
        nvme=False, extra_arguments=("-smp", "sockets=2,cores=2"))
    source = {"x86_64": "CPUID", "aarch64": "the PPTT"}[lab.arch]
    assert f"by socket, from {source}" in notes(report, "wc.matrix")
    assert rows_of(report) == [("socket0", "2", "0"), ("socket1", "2", "2")]


def test_neither_data_nor_timing_claims_combining(boot):
    for result in boot.report.results:
        judges = result.name.split(".")[1] in (
            "blocks", "counters", "throughput")
        assert re.findall(r"combining=(\w+)", "\n".join(result.notes)) == [
            "unknown"] * judges


def test_an_emulator_is_told_by_its_lack_of_caches(boot):
    text = notes(boot.report, "wc.effective")
    assert f"no trap in {WINDOW_BYTES // 4096} pages" in text
    assert re.findall(r"effective=(\w+): flushing", text) == ["unknown"]


def test_the_log_ends_with_three_answers_for_each_bar(boot):
    answers = re.findall(r"^BAR \S+ ([a-z-]+=\w+): (.*)",
                         "\n".join(boot.report.notes), re.MULTILINE)
    assert [each for each, _ in answers] == [
        f"{question}={answer}" for data in ("yes", "no")
        for question, answer in (("data-intact", data),
                                 ("type-in-effect", "unknown"),
                                 ("writes-whole", "unknown"))]
    assert answers[0][1] == "2 MiB of 2 MiB read back as written"
    assert answers[3][1].startswith("wc.blocks: combining mapping, ")


def test_a_dry_run_gives_each_tests_range_and_writes_nothing(open_lab):
    with open_lab("aarch64") as lab:
        report = lab.run("--run=wc.*", "--dry-run", WINDOW_GRANT)
        assert report.names(Outcome.SKIP) == TESTS
        assert "--wc-partial" in report.result("wc.partial").reason
        for name in set(TESTS) - {"wc.partial"}:
            assert re.search(r"would write \S+ BAR 2, 0x0\+0x\w+",
                             notes(report, name))
        assert lab.window.read_bytes() == bytes(WINDOW_BYTES)


def test_a_write_only_window_is_written_and_never_read(open_lab):
    with open_lab("aarch64") as lab:
        report = lab.run("--run=wc.*", f"{WINDOW_GRANT}:write-only",
                         "--wc-partial", cpu_count=2)
        assert report.verdict is Verdict.PASSED
        assert report.names(Outcome.PASS) == ["wc.effective", "wc.throughput"]
        for result in report.results:
            assert "write-only" in f"{result.reason} {result.notes}" or (
                result.reason.startswith("nothing here counts"))
            assert not re.search(r"\breads=[1-9]", "\n".join(result.notes))
        assert not first_difference(lab.window.read_bytes(), pattern(
            report.result("wc.blocks"), 0, WINDOW_BYTES))


def test_a_counter_in_the_window_is_spared_and_must_count(open_lab):
    """Its 64 KiB page holds the rest of the grant's first 64 KiB too."""
    with open_lab("aarch64") as lab:
        report = lab.run("--run=wc.blocks", f"{WINDOW_GRANT}@0+256K",
                         "--wc-counter=1af4:1110/2+0x1040,width=8",
                         "--paging=64k", "--cpu=1", cpu_count=2)
        assert report.names(Outcome.PASS) == ["wc.blocks"]
        assert report.names(Outcome.FAIL) == ["wc.counters"]
        assert "combining=unknown: the --wc-counter register is stuck" in (
            notes(report, "wc.counters"))
        window = lab.window.read_bytes()
        assert window[:0x10000] == bytes(0x10000) != window[0x10000:0x20000]


def patched(lab, patches):
    """The image, with other code at the start of some functions."""
    elf = Elf(lab.elf)
    text = pe.loaded_sections(elf)[0]
    image = bytearray(lab.image.read_bytes())
    for symbol in elf.symbols():
        code = bytes.fromhex(patches.get(symbol.name, ""))
        start = text.file_offset + symbol.address - text.address
        image[start:start + len(code)] = code
    path = lab.folder / "patched.efi"
    path.write_bytes(image)
    return path


UNDEFINED, RETURN = "00000000", "c0035fd6"


@pytest.mark.parametrize("board, outcome", [
    ((), Outcome.PASS), (("virtualization=on",), Outcome.FAIL)])
def test_a_trap_is_excused_only_where_a_hypervisor_may_be(
        open_lab, board, outcome):
    with open_lab("aarch64") as lab:
        report = lab.run(
            "--run=wc.integrity,wc.reads", WINDOW_GRANT, board_options=board,
            image=patched(lab, {"store_stp": UNDEFINED,
                                "load_ldp": UNDEFINED}))
    assert report.result("wc.reads").outcome is outcome
    assert len(re.findall("mapping, ldp loads: .*undefined",
                          notes(report, "wc.reads"), re.I)) == 2
    assert len(metric_names(report, "wc.reads.")) == 6
    text = notes(report, "wc.integrity")
    assert report.result("wc.integrity").outcome is outcome
    assert len(re.findall("mapping, stp: .*undefined", text, re.I)) == 2
    assert text.count("mapping: loop str st1\n") == 2


def test_each_test_names_a_sequence_that_writes_nothing(open_lab):
    with open_lab("aarch64") as lab:
        report = lab.run(
            "--run=wc.*", "--wc-sequences=str,st1", WINDOW_GRANT, cpu_count=2,
            image=patched(lab, {"store_st1": RETURN, "store_stp": UNDEFINED}))
    assert metric_names(report, "wc.reads.combining.") == ["ldr", "ld1"]
    failed = report.names(Outcome.FAIL)
    assert failed == ["wc.blocks", "wc.cpus", "wc.handoff", "wc.integrity",
                      "wc.ordering", "wc.patterns", "wc.throughput"]
    for name in failed:
        assert set(re.findall(r"mapping, (\w+):", notes(report, name))) == {
            "st1"}


def test_a_core_that_reads_registers_with_ldar_reads_unaligned_data(open_lab):
    with open_lab("aarch64") as lab:
        report = lab.run("--run=wc.unaligned,wc.reads", WINDOW_GRANT,
                         cpu="cortex-a57", cpu_count=1, nvme=False)
    assert metric_names(report, "wc.reads.") == [
        f"combining.{load}" for load in LOADS["aarch64"]]
    text = notes(report, "wc.unaligned")
    assert report.result("wc.unaligned").outcome is Outcome.PASS
    assert "traps" not in text
    # At EL1, a hypervisor may have made the mapping Device.
    assert "trying 2-byte accesses" in text


def vector_state(debugger):
    """CR4.OSXSAVE, and whether XCR0 has AVX on."""
    listing = debugger.guest.qmp.monitor("info registers")
    return (int(re.search(r"CR4=(\w+)", listing)[1], 16) >> 18 & 1,
            "YMM00=" in listing)


@pytest.fixture(scope="module")
def screen(open_lab):
    """The window is the framebuffer that firmware's console draws on."""
    with open_lab("x86_64") as lab:
        debugger = Debugger(
            lab, "--run=wc.integrity", "--bar=1234:1111/0@0+64K",
            "--finish=poweroff", cpu_count=1, memory_mib=256, nvme=False,
            extra_arguments=("-device", "VGA"))
        states = [vector_state(debugger)]
        log = debugger.run_to("context_release")
        shown, = debugger.values("efi_console_open::sink.sent")
        states.append(vector_state(debugger))
        debugger.run_to("output_close")
        states.append(vector_state(debugger))
        debugger.resume()
        yield SimpleNamespace(log="\n".join(log), shown=shown, states=states,
                              report=debugger.guest.wait_for_report())


def test_the_console_waits_while_its_screen_is_the_window(screen):
    assert screen.log[:screen.shown].endswith("the end of the test\n")
    assert "# trying avx" in screen.log[screen.shown:]
    assert screen.report.verdict is Verdict.PASSED
    assert "trying avx" in notes(screen.report, "wc.integrity")


def test_firmware_gets_its_vector_state_back(screen):
    before, during, after = screen.states
    assert after == before != during == (1, True)


def test_a_block_costs_a_call_a_choice_and_a_return(lab):
    report = lab.run("--run=bench.block", cpu_count=1, nvme=False,
                     count_instructions=True)
    cost = {each.name: round(each.value / NS_PER_INSTRUCTION)
            for each in report.metrics}
    loads_stores_and_barrier = {"x86_64": 16, "aarch64": 13}[lab.arch]
    arguments = 2
    assert cost["bench.block"] <= loads_stores_and_barrier + arguments + 4
    assert 0 < cost["bench.block.choice"] <= 2


def test_a_drives_buffer_may_be_granted_but_not_its_persistent_memory(
        open_lab):
    """The gate takes requests in order, so the first one has passed."""
    drive = "nvme,serial=a,drive=disk,cmb_size_mb=1,pmrdev=kept"
    with open_lab("x86_64") as lab:
        guest = lab.run_to_end(
            "--bar=1b36:0010/2@0+4K", "--bar=1b36:0010/4@0+4K", cpu_count=1,
            memory_mib=256, nvme=False, window=None, extra_arguments=(
                "-object", "memory-backend-ram,id=kept,size=1M,share=on",
                "-blockdev", "null-co,node-name=disk,read-zeroes=on",
                "-device", drive))
        assert "BAR 4 is the drive's persistent memory" in guest.text
