"""tools/plumb with the real images."""

import re
import shutil
import subprocess
import sys

import pytest

from plumblib.vm.machine import PLATFORMS
from support.readers import prove

INSTRUCTION_LIMITS = {
    "bench.map.4k": {"x86_64": 5, "aarch64": 5},
    "bench.map.2m": {"x86_64": 8, "aarch64": 8},
    "bench.lookup.4k": {"x86_64": 80, "aarch64": 55},
    "bench.unwind": {"x86_64": 24, "aarch64": 17},
    "bench.sample": {"x86_64": 1499, "aarch64": 1499},
}


@pytest.fixture
def plumb(root, build):
    def run(command, *arguments):
        return subprocess.run(
            [sys.executable, root / "tools/plumb", command,
             f"--images={build}", *arguments], capture_output=True,
            stdin=subprocess.DEVNULL, timeout=600)
    return run


def test_run_passes_on_both_architectures_with_a_window(plumb):
    result = plumb("run", "--", "--run=wc.blocks")
    output = result.stdout.decode()
    assert result.returncode == 0, output
    assert len(re.findall(r"^ok \d+ wc.blocks$", output, re.MULTILINE)) == 2
    assert [line.split()[:2] for line in output.splitlines()[-2:]] == [
        ["x86_64:", "PASSED"], ["aarch64:", "PASSED"]]


@pytest.mark.parametrize("options, status, verdict", [
    (["--run=pci.*"], 0, "PASSED"),
    (["--run=selftest.fail"], 1, "FAILED .*: selftest.fail"),
    (["--rnu"], 2, "USAGE .*did you mean --run"),
    # Without a UART, the log stops where the image leaves firmware.
    (["--takeover", "--console=none", "--run=pci.*"], 3,
     "INCOMPLETE .* 0 of .*powered off"),
    # Nothing is at this address, so each access faults.
    (["--takeover", "--console=mmio:0x9100000", "--run=pci.*"], 3,
     "INCOMPLETE .*powered off"),
], ids=["passed", "failed", "usage", "no-uart", "faulting-uart"])
def test_the_exit_status_and_prove_agree(plumb, options, status, verdict):
    result = plumb("run", "--arch=aarch64", "--raw", "--", *options)
    assert re.search(f"aarch64: {verdict}", result.stderr.decode())
    assert result.returncode == status
    assert (prove(result.stdout).returncode == 0) == (status == 0)


def test_a_command_boots_the_disk_with_the_options_as_they_were(plumb):
    result = plumb(
        "run", "--command=qemu-system-aarch64 -M virt -cpu cortex-a57 -m 256 "
        "-nodefaults -display none -serial stdio -boot menu=on,splash-time=0 "
        f"-bios {PLATFORMS['aarch64'].firmware} "
        "-drive if=virtio,file={disk},format=raw", "--",
        "--do=run pci.bars; pci; run selftest.fail", "--out=a 'b' #{c}$.log")
    output = result.stdout.decode()
    assert result.returncode == 1, output
    assert re.search(r"^# options: .*a 'b' #\{c\}\$\.log", output, re.M)
    assert re.findall(r"^(?:not )?ok .*", output, re.M) == [
        "ok 1 pci.bars", "not ok 1 selftest.fail", "not ok 1 monitor"]
    assert "Host bridge" in output


def test_firmware_that_is_smaller_than_its_flash_boots(plumb, tmp_path):
    code = shutil.copy(PLATFORMS["aarch64"].firmware, tmp_path)
    variables = tmp_path / "vars.fd"
    variables.touch()
    result = plumb("run", "--arch=aarch64", "--cpus=1", "--accel=tcg",
                   f"--firmware={code},{variables}", "--", "--run=pci.bars")
    assert result.returncode == 0, result.stdout
    assert variables.read_bytes() == b""


def test_bench_counts_instructions_within_their_limits(plumb, arch):
    result = plumb("bench", f"--arch={arch}")
    assert result.returncode == 0, result.stdout
    counts = dict(re.findall(r"^(\S+) +([\d.]+) instructions per operation$",
                             result.stdout.decode(), re.MULTILINE))
    for name, limits in INSTRUCTION_LIMITS.items():
        assert 1 < float(counts[name]) <= limits[arch], name
    # A scan of the siblings would add thousands to one of each pair.
    for name in "bench.context.get", "bench.context.put":
        assert abs(float(counts[name]) - float(counts[f"{name}.crowded"])) < 50
