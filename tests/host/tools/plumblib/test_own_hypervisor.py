"""`plumb run` with the user's own command, accelerator and firmware."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from plumblib.cli import main
from plumblib.vm import boots, known, qemu
from plumblib.vm.own_command import own_command
from tests.host.tools.plumblib.run_support import (
    FAIL, PASS, START, USAGE, Command)

BANNER = "# Plumb 1 x86_64 build-id=ab base=0x7e000\r\n"
SCRIPTED = PASS.replace("ok 1 a", "ok 1 monitor")
AWKWARD = "a  b'$(touch x)`*`${HOME}{disk};\\"


class Bench(Command):
    """Runs `plumb` in this process, which is much quicker."""

    def __init__(self, root, folder, capfd):
        super().__init__(root, folder)
        self.capfd = capfd
        self.environment["PATH"] += os.pathsep + os.environ["PATH"]

    def call(self, *arguments):
        status = main(["run", *arguments])
        return status, "".join(self.capfd.readouterr())

    def qemu(self, *arguments):
        return self.call(f"--images={self.folder}", *arguments)

    def replay(self, log, *arguments, then=""):
        Path("log").write_text(log)
        return self.call(f"--command=: {{options}}; cat log; {then}",
                         *arguments)


@pytest.fixture
def bench(root, tmp_path, capfd, monkeypatch):
    bench = Bench(root, tmp_path, capfd)
    monkeypatch.chdir(tmp_path)
    for name, value in bench.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(qemu, "STOP_SECONDS", 0.2)
    monkeypatch.setattr(boots, "EXIT_SECONDS", 0.2)
    monkeypatch.setattr(signal, "signal", lambda *unused: None)
    known.qemu_version.cache_clear()
    yield bench
    known.qemu_version.cache_clear()


@pytest.mark.parametrize("words, expected", [
    ("{image}", ["@"]), ("file={image},raw", ["file=@,raw"]),
    ("'{image}' \"{image}\"", ["@", "@"]),
    ("'a \"{image}\" b' \"it's {image}\"", ['a "@" b', "it's @"]),
    ("\\' {image} \\\" '\\' {image}", ["'", "@", '"', "\\", "@"]),
    ("\"$(printf %s '{image}')\" \"`printf %s '{image}'`\"", ["@", "@"]),
    ("a#{image} # it's\nprintf '%s\\0' {image}", ["a#@", "@"]),
    ("'{\"a\":{\"b\":\"{image}\"}}' {} {x}", ['{"a":{"b":"@"}}', "{}", "{x}"]),
    ("\\{image} \"${image}\"", ["{image}", "own"])])
def test_a_placeholder_stays_text_wherever_it_stands(
        tmp_path, words, expected):
    value = AWKWARD + '"\n.'
    script = own_command(f"printf '%s\\0' {words}").script
    for shell in "sh", "bash":
        output = subprocess.check_output(
            [shutil.which(shell), "-c", script], cwd=tmp_path, text=True,
            env={"PLUMB_IMAGE": value, "image": "own"}, timeout=30)
        assert output.split("\0")[:-1] == [
            each.replace("@", value) for each in expected]


def test_the_command_gets_the_image_and_the_options_and_no_grant(bench):
    shutil.copytree("x86_64", f"{AWKWARD}/x86_64")
    status, _ = bench.call(
        f"--images={AWKWARD}",
        "--command=qemu-system-x86_64 -kernel {image} -append {options}",
        "--", "--run=*", f"--out={AWKWARD}")
    assert status == 0
    assert bench.record()["argv"][1:] == [
        "-kernel", f"{bench.folder}/{AWKWARD}/x86_64/plumb.efi",
        "-append", f'--finish=poweroff --run=* "--out={AWKWARD}"']


def test_the_disk_holds_the_image_and_the_options(bench):
    Path("aarch64/plumb.efi").write_text("image")
    bench.qemu("--command=mcopy -i {disk}@@1M ::EFI/BOOT/* .",
               "--arch=aarch64", "--",
               "--takeover", '--out=a "b" #c', "--run=it's")
    assert Path("BOOTAA64.EFI").read_text() == "image"
    assert Path("plumb.cfg").read_text().splitlines() == [
        'finish="poweroff"', "takeover", "out='a \"b\" #c'", 'run="it\'s"']


@pytest.mark.parametrize("arguments, text", [
    *((["--command=touch ran {image}", flag], "does not apply") for flag in (
        "--accel=kvm", "--firmware=x86_64/firmware", "--cpu=max", "--cpus=2",
        "--qemu=-S", "--matrix=a", "--mlx5=silent", "--gdb")),
    (["--command=touch ran {image}", "--", "--seed=1"], "would not reach"),
    (["--command=touch ran {image} # {options}", "--", "--seed=1"],
     "would not reach"),
    (["--command=touch ran {options}"], "no image of --images"),
    (["--command=touch ran {image}", "--arch=x86_64", "--arch=aarch64"],
     "one image"),
    (["--command=touch ran {image}\n'"], "--command: "),
    (["--command= "], "is empty"),
    (["--command=touch ran {disk}", "--", "#seed=1"], "cannot go in"),
    (["--command=touch ran {disk}", "--", "--out=a\nb"], "cannot go in"),
    (["--command=touch ran {disk}", "--", "--config=none"], "cannot go in"),
    (["--command=touch ran {disk}", "--", "--out='\""], "both kinds"),
    (["--command=touch ran {disk}", "--", "--monitor"], "--do="),
    (["--", "--monitor"], "plumb.efi -append '--monitor"),
    (["--accel="], "not an accelerator"),
    (["--accel=tcg", "--qemu=-enable-kvm"], "keep one"),
    (["--accel=kvm", "--mlx5=silent"], "needs QEMU's emulation"),
    (["--firmware=x86_64/firmware"], "one architecture"),
    (["--firmware=x86_64/firmware,absent"], "absent is not a file"),
    (["--firmware=x86_64/firmware,"], "not CODE or"),
    (["--firmware=x86_64/firmware", "--arch=x86_64", "--qemu=-bios a"],
     "keep one"),
    (["--dedline=1"], "unknown argument")])
def test_what_cannot_apply_is_refused_and_stops_a_bisection(
        bench, arguments, text):
    for flags, expected in ([], 2), (["--bisect"], 128):
        status, output = bench.qemu(*flags, *arguments)
        assert status == expected and text in output
    assert not Path("ran").exists() and not Path("boots").exists()


@pytest.mark.parametrize("command, flags, host, arch", [
    ("echo", [], "arm64", "aarch64"), ("echo", [], "x86_64", "x86_64"),
    ("echo a/qemu-system-aarch64", [], "x86_64", "aarch64"),
    ("echo qemu-system-aarch64", ["--arch=x86_64"], "aarch64", "x86_64")])
def test_the_architecture(bench, monkeypatch, command, flags, host, arch):
    monkeypatch.setattr(platform, "machine", lambda: host)
    assert f"/{arch}/plumb.efi" in bench.qemu(
        f"--command={command} {{image}}", *flags)[1]


@pytest.mark.parametrize("command, is_excused", [
    ("seen/qemu-system-x86_64", True), ("qemu-system-x86_64", False),
    ("seen/qemu-system-x86_64 -enable-kvm", False),
    ("seen/qemu-system-x86_64 $FLAGS", False),
    ("env seen/qemu-system-x86_64", False)])
def test_only_a_plain_qemu_of_a_seen_version_is_excused(
        bench, command, is_excused):
    Path("seen").mkdir()
    seen = Path(shutil.copy("qemu-system-x86_64", "seen"))
    seen.write_text(seen.read_text().replace("0.0.0", "7.2.1"))
    status, output = bench.call(f"--command={command} {{options}}")
    assert status == 0
    assert ("--known=mm.shootdown.large-code" in output) == is_excused


def test_a_token_that_the_command_shows_is_hidden(bench):
    Path("log").write_text(BANNER + START)
    status, output = bench.qemu(
        "--command=set -x; echo {options} --token=mute; echo '# '{options}; "
        "mtype -i {disk}@@1M ::EFI/BOOT/plumb.cfg; echo bad hush >&2; cat log",
        "--logs=.", "--arch=x86_64", "--", "--token=hush")
    output += Path("x86_64.log").read_text()
    assert status == 3 and 'token="..."' in output and "bad ..." in output
    assert "hush" not in output and "mute" not in output


def test_a_short_token_does_not_damage_the_log(bench):
    assert PASS[4:] in bench.replay(PASS, "--raw", "--", "--token=1")[1]


def is_running(pid):
    """An orphan stays a zombie on a host where nothing reaps it."""
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def assert_ended(pid):
    deadline = time.monotonic() + 30
    while is_running(pid):
        assert time.monotonic() < deadline
        time.sleep(0.01)


STUBBORN = "trap '' TERM; sleep 100 & echo $! >pid; cat log"


@pytest.mark.parametrize("log, ending, flags, status", [
    (PASS, "; wait", [], 0), (PASS, "", [], 0),
    (START, "; wait", ["--deadline=1"], 3), (START, "", ["--deadline=1"], 3)],
    ids=["end-line", "end-line-orphan", "deadline", "deadline-orphan"])
def test_the_whole_group_is_ended(bench, log, ending, flags, status):
    Path("log").write_text(log)
    assert bench.call(f"--command={STUBBORN}{ending}", *flags)[0] == status
    assert_ended(int(Path("pid").read_text()))


def test_a_process_that_left_the_group_cannot_hold_the_run(bench):
    status, output = bench.replay(
        START + "# last words", "--deadline=1",
        then="setsid sleep 100 & echo $! >pid")
    pid = int(Path("pid").read_text())
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)
    assert status == 3 and "# last words" in output


@pytest.mark.parametrize("number, status", [
    (signal.SIGINT, 128), (signal.SIGTERM, 128),
    (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_ends_the_whole_group(bench, root, number, status):
    Path("log").write_text(START)
    program = ("import signal, sys; from plumblib import cli, vm; "
               "signal.signal(signal.SIGINT, signal.default_int_handler); "
               "vm.qemu.STOP_SECONDS = 0.2; sys.exit(cli.main(sys.argv[1:]))")
    with subprocess.Popen(
            [sys.executable, "-c", program, "run", "--bisect",
             f"--command={STUBBORN}; wait"], stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": root / "tools",
                 "TMPDIR": bench.folder}) as process:
        assert b"1..1\n" in iter(process.stdout.readline, b"")
        process.send_signal(number)
        assert process.wait(30) == status
    assert_ended(int(Path("pid").read_text()))


@pytest.mark.parametrize("log, status, text", [
    (PASS + "0x1234\n" + PASS + SCRIPTED, 0, "(pass=1 fail=0 skip=0)"),
    (PASS + FAIL + FAIL.replace("1 a", "1 monitor"), 1, "run 2: pass=0"),
    (PASS.replace("1..1", "1..2") + SCRIPTED, 3, "run 1: the log has 1 of 2"),
    (PASS, 3, "the monitor did not finish"), (USAGE, 2, "no --x")],
    ids=["passed", "failed", "damaged", "died", "usage"])
def test_a_script_is_read_to_the_monitors_end_line(bench, log, status, text):
    for start, options in ("", ["--do=run a"]), ("plumb> run a\n", []):
        actual, output = bench.replay(BANNER + start + log, "--", *options)
        assert actual == status and text in output.splitlines()[-1]
        assert ("0x1234" in output) == (status == 0)


def test_the_accelerator_and_one_file_of_firmware(bench):
    Path("a,b").touch()
    bench.qemu("--arch=x86_64", "--accel=kvm", "--firmware=a,b")
    assert bench.record()["argv"].count("-accel") == 1
    assert bench.value("-accel") == "kvm"
    assert bench.value("-bios") == str(bench.folder / "a,b")


@pytest.mark.parametrize("board, sizes", [
    ("x86_64", [4, 9]), ("aarch64", [64 << 20] * 2)])
def test_flash_is_a_copy_of_the_size_that_the_board_needs(bench, board, sizes):
    Path("code").write_text("code")
    Path("vars").write_text("variables")
    bench.play("", arch=board, ending=(
        "banks = [open(each.split('file=')[1], 'r+') for each in sys.argv "
        "if 'pflash' in each]\n"
        "json.dump([[each.read(4), each.seek(0, 2), each.write('!')] "
        "for each in banks], open('banks', 'w'))"))
    bench.qemu(f"--arch={board}", "--firmware=code,vars")
    assert json.loads(Path("banks").read_text()) == [
        ["code", sizes[0], 1], ["vari", sizes[1], 1]]
    assert Path("vars").read_text() == "variables"


@pytest.mark.parametrize("log, then, status", [
    (BANNER + PASS, "", 0), (BANNER + FAIL, "", 1), (BANNER, "exit 139", 1),
    (BANNER + START, "sleep 100", 1), (BANNER + USAGE, "", 128),
    ("", "./absent", 125), ("UEFI firmware (1)\n", "sleep 100", 125)],
    ids=["passed", "failed", "died", "hung", "usage", "absent", "no-boot"])
def test_bisect_blames_only_a_machine_that_reached_plumb(
        bench, log, then, status):
    deadline = ["--deadline=1"] if "sleep" in then else []
    assert bench.replay(log, "--bisect", *deadline, then=then)[0] == status


@pytest.mark.parametrize("run, status", [(PASS, 128), (FAIL, 1)])
def test_bisect_stops_at_a_command_that_may_be_mistyped(bench, run, status):
    log = BANNER + run + FAIL.replace("1 a", "1 monitor")
    assert bench.replay(log, "--bisect", "--", "--do=run a; b")[0] == status


@pytest.mark.parametrize("first, second, status", [
    (PASS, "", 125), ("", FAIL, 1), (FAIL, USAGE, 128)])
def test_bisect_with_two_machines(bench, first, second, status):
    bench.play(first)
    bench.play(second, arch="aarch64")
    assert bench.qemu("--bisect")[0] == status


def test_bisect_skips_a_qemu_that_was_not_built(bench, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert bench.qemu("--bisect")[0] == 125
    assert bench.qemu("--bisect", "--", "--list")[0] == 128


def test_git_bisect_finds_the_commit_and_stops_at_a_mistake(bench):
    def git(*arguments):
        return subprocess.run(
            ["git", "-c", "user.name=A", "-c", "user.email=a@invalid",
             *arguments], env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull},
            capture_output=True, text=True, timeout=120)

    def bisect(*arguments):
        git("bisect", "start", "last", "first")
        return git("bisect", "run", *bench.command, "run", "--bisect",
                   "--command=sh hypervisor {options}", *arguments)

    for name, log in ("pass", PASS), ("fail", FAIL), ("usage", USAGE):
        Path(name).write_text(BANNER + log)
    git("init")
    for name, script in [
            ("first", "cat pass"), ("a", "cat pass"), ("b", "exit 1"),
            ("c", "exit 1"), ("d", "cat pass"), ("culprit", "head -2 pass"),
            ("last", "cat fail")]:
        Path("hypervisor").write_text(
            f"# {name}\ncase $1 in *--x*) exec cat usage;; esac\n{script}\n")
        git("add", "hypervisor")
        git("commit", "-m", name)
        git("tag", name)

    for mistake in ["--", "--x"], ["--dedline=1"]:
        assert bisect(*mistake).returncode != 0
        assert "\ngit bisect bad" not in git("bisect", "log").stdout
    culprit = git("rev-parse", "culprit").stdout.strip()
    assert f"{culprit} is the first bad commit" in bisect().stdout
    assert "\ngit bisect skip" in git("bisect", "log").stdout
