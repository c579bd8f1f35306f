"""NVMe, with QEMU's trace, the disk's file and firmware as witnesses."""

import random
import re
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Outcome
from plumblib.vm.machine import NVME_GRANT
from support.disk import Disk

TESTS = ["nvme.cmb-queue", "nvme.host-queue"]
WRITE = re.compile(r"memory_region_ops_write .* addr (\w+) value (\w+) "
                   r"size (\d+) name '([\w-]+)'")
COMMAND = re.compile(r"pci_nvme_(admin|io)_cmd .*opname '(\w+)'")
READ_BYTES = {"NVME_ADM_CMD_IDENTIFY": 4096, "NVME_NVM_CMD_READ": 512}
SET_UP = {"NVME_ADM_CMD_SET_FEATURES", "NVME_ADM_CMD_CREATE_CQ",
          "NVME_ADM_CMD_CREATE_SQ"}


def controller(disk, buffer="cmb_size_mb=16"):
    return ("-device", "pcie-root-port,id=bay,chassis=1,addr=9",
            "-drive", f"if=none,id=medium,format=raw,file={disk}",
            "-device", f"nvme,bus=bay,serial=s,drive=medium,{buffer}")


def statistics(result, source):
    line = next(note for note in result.notes
                if note.startswith(f"STATS source={source} "))
    return {name: int(value)
            for name, value in re.findall(r"(\w+)=(\d+)", line)}


@pytest.fixture(scope="module", params=[(), ("--takeover",)],
                ids=["default", "takeover"])
def traced(request, arch, open_lab):
    with open_lab(arch) as lab:
        disk, trace = lab.folder / "medium", lab.folder / "trace"
        contents = random.Random(1).randbytes(1 << 20)
        disk.write_bytes(contents)
        report = lab.run(
            "--run=nvme.*", NVME_GRANT, *request.param,
            nvme=False, extra_arguments=(
                *controller(disk), "-D", str(trace),
                "-trace", "pci_nvme_*_cmd", "-trace", "pci_nvme_mmio_asqaddr",
                "-trace", "memory_region_ops_write"))
        yield SimpleNamespace(report=report, trace=trace.read_text(),
                              unchanged=disk.read_bytes() == contents)


def test_both_tests_pass_and_the_disk_is_unchanged(traced):
    assert traced.report.names(Outcome.PASS) == TESTS
    assert traced.unchanged


def commands_in_buffer(trace):
    """Groups the buffer's writes by the register write that follows them.

    The words that blank the queues come first, and are only counted.
    """
    blanked, commands, run = 0, [], []
    for address, _, size, region in WRITE.findall(trace):
        if region == "nvme-cmb" and size == "4" and not commands and not run:
            blanked += 1
        elif region == "nvme-cmb":
            run.append((int(address, 16), int(size)))
        elif region == "nvme" and run:
            commands.append(run)
            run = []
    assert not run
    return blanked, commands


def test_each_command_arrives_as_one_ascending_aligned_block(traced):
    blanked, commands = commands_in_buffer(traced.trace)
    assert blanked == 2 * 16 * 16
    for run in commands:
        start = run[0][0]
        assert start % 64 == 0
        assert run == [(start + offset, 8) for offset in range(0, 64, 8)]
    counted = statistics(traced.report.result(TESTS[0]), "nvme-cmb")
    assert counted["writes"] - blanked == len(commands) > 32
    assert counted["write_bytes"] == 4 * blanked + 64 * len(commands)


def test_the_statistics_equal_what_the_trace_counts(traced):
    # Each of Plumb's start-ups, and none of firmware's, begins with this.
    start_ups = [
        names for names in (
            [name for _, name in COMMAND.findall(part)]
            for part in traced.trace.split("pci_nvme_mmio_asqaddr "))
        if names[:1] == ["NVME_ADM_CMD_SET_FEATURES"]]
    assert len(start_ups) == 3
    for test, names in zip(TESTS, (start_ups[0] + start_ups[1], start_ups[2])):
        assert set(names) == SET_UP | set(READ_BYTES)
        counted = statistics(traced.report.result(test), "nvme")
        assert counted.pop("poll_calls") >= len(names)
        assert counted == {
            "reads": sum(name in READ_BYTES for name in names),
            "read_bytes": sum(READ_BYTES.get(name, 0) for name in names),
            "writes": sum(name in SET_UP for name in names),
            "write_bytes": 0, "completions": len(names), "in_flight": 0}


def test_firmware_gets_the_controller_back(lab):
    """Here the controller has no buffer, and holds a file system."""
    medium = Disk(lab.folder / "medium")
    medium.write("before.txt", b"written by the host")
    run = f"fs0:\\plumb.efi --run=nvme.* {NVME_GRANT}"
    guest = lab.boot_shell(
        lab.make_disk(),
        [f"{run} --dry-run", run, run, "cp fs1:\\before.txt fs1:\\after.txt",
         f"{run} --out=fs1:\\a.log"],
        nvme=False, extra_arguments=controller(medium.path, "cmb_size_mb=0"))
    guest.wait_for_exit()

    dry, first, second, refused = ktap.parse_runs(guest.serial)
    assert dry.result(TESTS[1]).reason == "this is a dry run"
    for report in first, second:
        assert "no memory buffer" in report.result(TESTS[0]).reason
        assert report.names(Outcome.PASS) == TESTS[1:]
    assert medium.read("after.txt") == b"written by the host"
    assert "holds the log file" in refused.usage_errors[0]


def test_a_tick_may_come_on_the_way_out_to_firmware(open_lab):
    """arm64's timer interrupts until it is told to stop. Taking a device
    calls firmware many times, so some tick meets one of those calls."""
    with open_lab("aarch64") as lab:
        report = lab.run("--run=nvme.cmb-queue", NVME_GRANT, "--repeat=12",
                         "--profile=10000", cpu_count=1, memory_mib=512)
        assert len(report.names(Outcome.PASS)) == 12
