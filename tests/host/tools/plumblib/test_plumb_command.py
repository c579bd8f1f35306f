"""tools/plumb against a stand-in for QEMU that plays back a serial log."""

import pytest

from tests.host.tools.plumblib.run_support import (
    ARCHES, FAIL, HANG, PASS, START, USAGE, Command)


@pytest.fixture
def plumb(root, tmp_path):
    return Command(root, tmp_path)


@pytest.mark.parametrize("log, ending, status, text", [
    (PASS, "", 0, "PASSED"),
    (FAIL, "", 1, "fail=1 skip=0: a"),
    (USAGE, "", 2, "(no --x)"),
    ("", "", 3, "no KTAP header"),
    (START, "", 3, "0 of 1 results; the machine powered off"),
    (START + "ok 1 a\r\n", "", 3, "no end line"),
    (PASS.replace("1..1", "1..2"), "", 3, "1 of 2 results"),
    (START + PASS, "", 3, "a second run"),
    ("", "sys.exit('no such device')", 3, "status 1: no such device"),
], ids=["pass", "fail", "usage", "silent", "cut", "no-end", "short",
        "restart", "qemu-error"])
def test_exit_status(plumb, log, ending, status, text):
    plumb.play(log, ending)
    actual, out, _ = plumb.run("--arch=x86_64")
    assert actual == status
    assert text in out.splitlines()[-1]


@pytest.mark.parametrize("failing", ARCHES)
def test_both_boot_and_either_can_fail_the_run(plumb, failing):
    plumb.play(FAIL, arch=failing)
    status, out, _ = plumb.run()
    assert status == 1
    assert [line.split()[:2] for line in out.splitlines()[-2:]] == [
        [f"{arch}:", "FAILED" if arch == failing else "PASSED"]
        for arch in ARCHES]


def test_a_hang_meets_the_deadline(plumb):
    plumb.play(START + "# last words", f"os.write(2, b'KVM error'); {HANG}")
    status, out, _ = plumb.run("--arch=x86_64", "--deadline=2")
    assert status == 3
    assert "the deadline of 2 s passed: KVM error" in out
    assert "# last words" in out
    plumb.assert_emulator_ended()


def test_a_machine_that_stays_up_after_the_end_line_is_ended(plumb):
    plumb.play(PASS, HANG)
    assert plumb.run("--arch=x86_64")[0] == 0
    plumb.assert_emulator_ended()


def test_progress_is_live_and_a_signal_ends_the_emulator(plumb):
    plumb.play(START, HANG)
    with plumb.start("--arch=x86_64", "--deadline=20") as process:
        assert b"1..1\n" in iter(process.stdout.readline, b"")
        process.terminate()
        assert process.wait(10) == 3
        assert b"interrupted" in process.stderr.read()
    plumb.assert_emulator_ended()


def test_raw_output_is_the_serial_log_alone(plumb):
    log = "UEFI firmware (1)\r\n" + PASS
    plumb.play(log)
    status, out, err = plumb.run("--arch=x86_64", "--raw")
    assert (status, out) == (0, log)
    assert "PASSED" in err


GRANTS = "--bar=1af4:1110/2 --device=1b36:0010"


@pytest.mark.parametrize("options, line", [
    ([], f"{GRANTS} --finish=poweroff"),
    (["--bar=00:03.0/2"],
     "--device=1b36:0010 --finish=poweroff --bar=00:03.0/2"),
    (["--finish=halt"], f"{GRANTS} --finish=halt"),
    (["--out=a b"], f'{GRANTS} --finish=poweroff "--out=a b"'),
])
def test_defaults_yield_to_the_users_options(plumb, options, line):
    plumb.run("--arch=x86_64", "--", *options)
    assert plumb.value("-append") == line
    assert plumb.value("-nic") == "none"


@pytest.mark.parametrize("log, status", [
    ("mm.walk\r\n", 0), ("UEFI firmware (1)\r\n", 3), (USAGE, 2)])
def test_a_query_passes_only_with_an_answer(plumb, log, status):
    plumb.play(log)
    assert plumb.run("--arch=x86_64", "--", "--list")[0] == status


def test_bench_turns_nanoseconds_into_instructions(plumb):
    plumb.play(PASS.replace(
        "ok 1", "# METRIC id=bench.a value=2752.000 unit=ns\r\nok 1"))
    status, out, _ = plumb.run("--arch=x86_64", verb="bench")
    assert status == 0
    assert out.splitlines()[1].split()[:3] == [
        "bench.a", "21.50", "instructions"]
    assert plumb.value("-icount") == "shift=7,sleep=off"
    assert plumb.value("-smp") == "1"
    assert "--run=bench.*" in plumb.value("-append").split()


@pytest.mark.parametrize("file, advice", [
    ("qemu-system-aarch64", "package qemu-system-arm"),
    ("aarch64/firmware", "package qemu-efi-aarch64"),
    ("aarch64/plumb.efi", "run make"),
])
def test_what_is_missing_is_named_before_anything_boots(plumb, file, advice):
    (plumb.folder / file).unlink()
    status, out, err = plumb.run()
    assert (status, out) == (2, "")
    assert advice in err and err.count("\n") == 1


@pytest.mark.parametrize("arguments, text", [
    (["--arch=riscv"], "riscv"),
    (["--takeover"], "follow --"),
    (["--cpu=max"], "needs one --arch"),
    (["--cpu=1"], "--cpus takes a count"),
    (["--cpu=arm:max"], "arm is not being booted"),
    (["--cpus=0"], "CPU counts"),
    (["--qemu='"], "quotation"),
    (["--gdb"], "one machine"),
    (["--gdb=0.0.0.0:1234"], "not a port"),
    (["--gdb", "--arch=x86_64", "--mlx5=silent"], "one gdb stub"),
    (["--matrix=absent"], "absent: No such file"),
    (["--matrix=absent", "--cpus=2"], "belong in its file"),
    (["--logs=/dev/null/a"], "Not a directory"),
    (["--qemu=-append --dry-run"], "would replace the image's options"),
    (["--deadline=0"], "above 0"),
    (["--deadline=nan"], "above 0"),
    (["--", '--out="'], "double quotes"),
])
def test_bad_arguments(plumb, arguments, text):
    status, _, err = plumb.run(*arguments)
    assert status == 2
    assert text in err


def test_each_model_is_booted_with_each_count(plumb):
    status, out, _ = plumb.run(
        "--cpu=x86_64:a,b=on", "--cpu=x86_64:c", "--cpus=1,8",
        "--qemu=-name 'my guest'", "--qemu=-m 1G")
    assert status == 0
    assert [line.split(":")[0] for line in out.splitlines()[-6:]] == [
        f"{name}-{count}cpu" for name in ("x86_64-a_b=on", "x86_64-c",
                                          "aarch64") for count in (1, 8)]
    models = "a,b=on", "c", "max,pauth-impdef=on"
    assert [line[line.index("-cpu "):line.index(" -m ")]
            for line in plumb.boots()] == [
        f"-cpu {model} -smp {count}" for model in models for count in (1, 8)]
    assert plumb.record()["argv"][-4:] == ["-name", "my guest", "-m", "1G"]


def test_a_matrix_file_names_the_machines_and_their_logs(plumb):
    plumb.play(FAIL, arch="aarch64")
    matrix = plumb.matrix(
        "[DEFAULT]\ncpus = 2\n"
        "[gic3]\narch = aarch64\nqemu = -machine gic-version=3\n"
        "[old]\nArch = x86_64  # comment\ncpu = core2duo\n"
        "options = --finish=halt\n")
    logs = plumb.folder / "saved" / "logs"
    assert plumb.run(matrix, f"--logs={logs}", "--", "--seed=1")[0] == 1
    first, second = plumb.boots()
    assert "-smp 2 " in first and first.endswith(" -machine gic-version=3")
    assert "-cpu core2duo -smp 2 " in second and "poweroff" not in second
    assert second.endswith("--finish=halt --seed=1")

    assert plumb.run(matrix, f"--logs={logs}", "--arch=x86_64")[0] == 0
    assert {each.name: each.read_bytes().decode()
            for each in logs.iterdir()} == {
        "gic3.log": FAIL, "old.log": PASS, "old.log.1": PASS}


@pytest.mark.parametrize("text, message", [
    ("", "has no machine"), ("arch = x86_64", "line: 1"),
    ("[a]\narch = arm", "[a]: arch must be"),
    ("[a]\narch = x86_64\nsmp = 2", "[a]: smp is not one of"),
    ("[a]\narch = x86_64\ncpus = x", "[a]: 'x' is not a list"),
    ("[../a]\narch = x86_64", "a name takes"),
    ("[DEFAULT]\narch = x86_64\n[a]\ncpus = 1,2\n[a-1cpu]", "named a-1cpu")])
def test_a_mistake_in_a_matrix_is_named(plumb, text, message):
    status, out, err = plumb.run(plumb.matrix(text))
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize("option, address, target", [
    ("--gdb", ",path=/", "/"),
    ("--gdb=4321", ",host=127.0.0.1,port=4321", "127.0.0.1:4321")])
def test_gdb_gets_a_local_stub_and_the_images_address(
        plumb, option, address, target):
    plumb.play("# Plumb 1 x86_64 build-id=ab base=0x7e000\n" + PASS)
    status, out, _ = plumb.run("--arch=x86_64", option)
    assert status == 0
    assert "symbol-file -o 0x7e000 " in out and f"remote {target}" in out
    assert [" -S " in each for each in plumb.boots()] == [False, True]
    assert address in plumb.value("-chardev")


def test_gdb_needs_an_image_that_starts(plumb):
    plumb.play("", "sys.exit('no such CPU')")
    status, _, err = plumb.run("--arch=x86_64", "--gdb")
    assert status == 2 and "its address: no such CPU" in err


@pytest.mark.parametrize("words, expected", [
    ("", ["tcg"]), ("-accel kvm", ["kvm"]), ("--accel bogus", ["bogus"]),
    ("-accel tcg,thread=single", ["tcg,thread=single"]), ("-enable-kvm", []),
    ("-machine smm=on,accel=kvm", [])])
def test_the_users_accelerator_is_the_only_one(plumb, words, expected):
    plumb.run("--arch=x86_64", f"--qemu={words}")
    argv = plumb.record()["argv"]
    assert [value for flag, value in zip(argv, argv[1:])
            if flag.endswith("-accel")] == expected


def test_the_machine_has_time_to_send_its_reports(plumb):
    plumb.play(PASS, "time.sleep(0.5)\n"
               "print('# report: http://a: not delivered: HTTP/1.1 404')")
    out = plumb.run("--arch=x86_64", "--", "--report=http://a")[1]
    assert "not delivered to http://a: HTTP/1.1 404" in out.splitlines()[-1]


def test_the_models_objection_is_in_the_saved_and_the_raw_log(plumb, command):
    (plumb.folder / "mlx5-model.so").touch()
    status, out, _ = plumb.run("--arch=x86_64", "--mlx5=silent", "--raw",
                               f"--logs={plumb.folder}")
    assert status == 1
    for log in out, (plumb.folder / "x86_64.log").read_text():
        status, text, _ = command("report", log=log)
        assert status == 1 and "mlx5 model: QEMU ended before" in text


@pytest.mark.parametrize("verb, arguments", [
    ("run", ["--", "--token=hush"]), ("run", ["--", "--token", "hush"]),
    ("run", ["--", "--tokn=hush"]), ("run", ["--", "--serve --token=hush"]),
    ("run", ["--", '--token=a"\x01hush']), ("run", ["--token=hush"]),
    ("run", ["--arch", "token=hush"]), ("run", ["--qemu=-a --token=hush '"]),
    ("report", ["a", "--token", "hush"]), ("collect", ["--token=hush"]),
    ("--token=hush", [])])
def test_the_token_is_never_printed(plumb, verb, arguments):
    _, out, err = plumb.run(*arguments, verb=verb)
    assert (out or err) and "hush" not in out + err


@pytest.mark.parametrize("line", [
    "options = --token=hush", "options = --token=hush '", " --token hush"])
def test_a_token_in_a_matrix_is_never_printed(plumb, line):
    _, out, err = plumb.run(plumb.matrix(f"[a]\n{line}\narch = x86_64\n"))
    assert (out or err) and "hush" not in out + err
