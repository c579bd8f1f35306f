"""One boot into the real UEFI shell, whose startup.nsh runs every command."""

import re
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import WINDOW_BYTES, WINDOW_GRANT
from support.lab import SKIP_SLOW
from support.pattern import first_difference, pattern

SUCCESS, INVALID_PARAMETER, ABORTED = "0x0", "0x2", "0x15"
IVSHMEM = WINDOW_GRANT
LONG_VALUE = "x" * 90

# The arguments, and what the message must say.
MISTAKES = {
    "typo": ("--rnu=mm.*", "--rnu=...: unknown option; did you mean --run?"),
    "long": (f"--bar={LONG_VALUE}", f"--bar={LONG_VALUE}: expected DEVICE/N"),
    "value": ("--repeat=0", "--repeat=0: expected a number from 1 up"),
    "pattern": ("--run=mm.*,nothing", "--run=nothing: matches no test"),
    "on-request": ("--run=*.fail", 'a pattern starts with "selftest."'),
    "device": ("--bar=1234:5678/0", "--bar=1234:5678/0: "),
    "boot-disk": ("--bar=1af4:1001/4", "holds the boot volume"),
    "beyond": (f"{IVSHMEM}@1M+2M", f"{IVSHMEM}@1M+2M: "),
    "paging": ("--paging=9level", "--paging=9level: "),
    "no-folder": ("--out=absent/a.log", "the log there: \\absent\\a.log: "),
    "takeover": ("--takeover --finish=return", "no firmware to return to"),
}
COMMANDS = {
    "pass": f"plumb.efi {IVSHMEM}@0+64K --duration=0.02 {SKIP_SLOW}",
    "memory-before": "memmap",
    "fail": "plumb.efi --run=selftest.fail",
    "crash": "plumb.efi --run=selftest.crash --out=\\crash.txt",
    **{name: f"plumb.efi {each[0]}" for name, each in MISTAKES.items()},
    "help": "plumb.efi --help",
    "version": "plumb --version",
    "list": f"plumb.efi --list {SKIP_SLOW}",
    "list-chosen": "plumb.efi --list --run=wc.blocks,pci.* --skip=pci.bars",
    "repeat": f"plumb.efi --run=wc.blocks --dry-run {IVSHMEM} --repeat=3 "
              "--seed=40",
    "third-round": f"plumb.efi --run=pci.bars,wc.blocks --dry-run {IVSHMEM} "
                   "--seed=42 --out=none",
    "rejecting": "plumb.efi --run=wc.blocks --bar=1b36:0005/2@0+64K "
                 f"{IVSHMEM}@1M+64K {IVSHMEM}@0x180001+4K",
    "memory-after": "memmap",
}


@pytest.fixture(scope="module")
def shell(arch, open_lab):
    script = [line for name, command in COMMANDS.items() for line in (
        f"echo BEGIN {name}", command, "echo STATUS %lasterror%")]
    with open_lab(arch) as lab:
        disk = lab.make_disk()
        guest = lab.boot_shell(
            disk, script,
            extra_arguments=("-device", "pci-testdev,membar=1M"))
        guest.wait_for_exit()
        answers = {
            name: SimpleNamespace(text=text.strip("\n") + "\n", status=status,
                                  report=ktap.parse(text.encode()))
            for name, text, status in re.findall(
                r"^BEGIN (\S+)\n(.*?)^STATUS (\w+)$", guest.text,
                re.MULTILINE | re.DOTALL)}
        assert list(answers) == list(COMMANDS), guest.text
        yield SimpleNamespace(lab=lab, disk=disk, serial=guest.serial,
                              answers=answers)


@pytest.fixture
def answers(shell):
    return shell.answers


def test_a_pass_a_failure_and_a_typo_have_their_own_statuses(answers):
    assert [(answers[name].report.verdict, answers[name].status)
            for name in ("pass", "fail", "crash", "typo")] == [
        (Verdict.PASSED, SUCCESS), (Verdict.FAILED, ABORTED),
        (Verdict.FAILED, ABORTED), (Verdict.USAGE, INVALID_PARAMETER)]


@pytest.mark.parametrize("name, file", [
    ("pass", "plumb-0001.log"), ("fail", "plumb-0002.log"),
    ("crash", "crash.txt"), ("typo", "plumb-0003.log"),
    ("long", "plumb-0004.log")])
def test_the_saved_log_is_what_the_console_showed(shell, name, file):
    saved = shell.disk.read(file)
    assert saved.decode("ascii") == shell.answers[name].text
    assert saved.replace(b"\n", b"\r\n") in shell.serial
    assert ktap.parse(saved).defect is None


def test_firmwares_console_does_not_wrap_a_long_line(answers):
    line, = answers["long"].report.usage_errors
    assert len(line) > 200 and line.endswith(
        "such as 00:03.0/2@0+64K (from the command line)")


def test_no_file_is_written_but_those_announced(shell):
    announced = re.findall(
        r"^# log file: \\(.*)$",
        "".join(each.text for each in shell.answers.values()), re.MULTILINE)
    assert shell.disk.files() == sorted(
        [*announced, "plumb.efi", "startup.nsh"])
    assert "log file" not in shell.answers["third-round"].text


def test_running_again_leaks_no_memory(answers):
    """An application's memory is of these types, and firmware's is not."""
    before, after = (
        re.findall(r"Loader(?:Code|Data): +([\d,]+) Pages", answers[name].text)
        for name in ("memory-before", "memory-after"))
    assert len(before) == 2 and after == before


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_before_any_test_runs(answers, name):
    answer = answers[name]
    message, = answer.report.usage_errors
    assert MISTAKES[name][1] in message
    assert answer.status == INVALID_PARAMETER
    assert not answer.report.started and "# RUN" not in answer.text


def test_the_manual_and_help_list_the_same_options(answers, root):
    manual = (root / "docs/options.md").read_text().split("\n## ")[0]
    documented = re.findall(r"`(--[\w-]+)", "".join(
        re.findall(r"^\| `.*? \| ", manual, re.MULTILINE)))
    listed = re.findall(r"^  (--[\w-]+)", answers["help"].text, re.MULTILINE)
    assert "--bar" in listed and sorted(listed) == sorted(documented)
    assert answers["help"].status == SUCCESS


def test_version_gives_the_build_id(shell):
    match = re.fullmatch(r"Plumb \d+\.\d+\.\d+ (\w+) build-id=(\w{40})\n",
                         shell.answers["version"].text)
    assert match[1] == shell.lab.arch
    assert bytes.fromhex(match[2]) in shell.lab.elf.read_bytes()


def test_list_names_what_runs_and_what_runs_on_request(answers):
    listed = answers["list"].text.split()
    assert [name for name in listed
            if not name.startswith(("selftest.", "bench.", "machine.expect",
                                    "metrics.limits"))] == [
        each.name for each in answers["pass"].report.results]
    assert {"selftest.fail", "bench.unwind"} <= set(listed)


def test_list_follows_the_patterns(answers):
    listed = answers["list-chosen"].text.split()
    assert listed[0] == "wc.blocks"
    assert "pci.config" in listed and "pci.bars" not in listed


def test_each_round_has_its_own_name_and_a_seed_that_repeats_it(answers):
    rounds = answers["repeat"].report
    assert rounds.defect is None
    assert [each.name for each in rounds.results] == [
        "wc.blocks", "wc.blocks.round2", "wc.blocks.round3"]
    keys, alone = (re.findall(r"key=(\w+)", answers[name].text)
                   for name in ("repeat", "third-round"))
    assert len(set(keys)) == 3 and alone == keys[2:]


def test_a_bar_that_rejects_writes_fails_clearly(answers):
    report = answers["rejecting"].report
    assert [(each.name, each.outcome) for each in report.results] == [
        ("wc.blocks", Outcome.FAIL), ("wc.blocks.grant2", Outcome.PASS),
        ("wc.blocks.grant3", Outcome.FAIL)]
    assert re.search(
        r"FAIL .* 8 words differ; the first is at offset 0x0.*: "
        r"expected 0x\w{16}, actual 0x\w{16}", answers["rejecting"].text)
    assert "no whole page" in "\n".join(report.results[2].notes)


def test_dry_runs_and_refused_grants_write_nothing(shell):
    assert re.search(r"would write \S+ BAR 2, 0x0\+0x200000",
                     shell.answers["repeat"].text)
    expected = bytearray(WINDOW_BYTES)
    for name, test, start in (("pass", "wc.blocks", 0),
                              ("rejecting", "wc.blocks.grant2", 1 << 20)):
        end = start + 0x10000
        expected[start:end] = pattern(
            shell.answers[name].report.result(test), start, end)
    assert not first_difference(shell.lab.window.read_bytes(), expected)
