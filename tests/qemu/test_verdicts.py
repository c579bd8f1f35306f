"""A pass means that what was asked for was checked, and no option is dropped.

One boot into the shell runs most of it. The rules do not depend on the CPU.
"""

import re
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Verdict
from plumblib.vm.machine import WINDOW_GRANT
from support.readers import prove

ARCH = "x86_64"
QUICK = "--run=pci.bars"
WINDOW = f"{WINDOW_GRANT}@0+8K"
OLD_LOG = (b"# Plumb 0.1.0 x86_64 build-id=00 base=0x0\n"
           b"# PLUMB END verdict=pass pass=1 fail=0 skip=0\n")

# The arguments, and why the run fails.
UNCHECKED = {
    "--run=iommu.*": "none of the chosen tests could run",
    "--run=wc.* --expect=15b3:1019": "expected 1 function, actual 0",
    f"{QUICK},wc.* {WINDOW_GRANT}@0+2K": "no test could use BAR 2",
    f"{QUICK} --wc-min-rate=90": "no mlx5 card",
    f"{QUICK} {WINDOW} --wc-min-rate=90": "nothing here counts writes",
    f"{QUICK},net.* --net=dhcp": "no free NIC that firmware has a driver",
    f"{QUICK} --expect=machine,ram=2G": "MiB of RAM, actual",
    f"{QUICK} --expect=1af4:1110,bar2=4M": "actual 2 MiB",
    f"--run=wc.blocks {WINDOW} --wc-sequences=sse2,avx512": "lacks it",
}

# For each option: arguments, and what shows that it took effect or stopped
# the run.
EFFECTS = {
    "help": ("--help", "Usage: plumb.efi"),
    "version": ("--version", r"\APlumb \S+ x86_64"),
    "list": ("--list", r"^selftest\.fail$"),
    "run": (QUICK, r"^1\.\.1$"),
    "skip": ("--run=pci.b*,pci.c* --skip=pci.bars", r"^ok 1 pci\.config$"),
    "seed": (f"{QUICK} --seed=77", r"^# run: .* seed=77$"),
    "repeat": (f"{QUICK} --repeat=2", r"^ok 2 pci\.bars\.round2$"),
    "soak": (f"{QUICK} --soak=0.3s", r"^# SOAK pci\.bars rounds=[1-9]"),
    "stop-on-fail": ("--run=selftest.fail,pci.bars --stop-on-fail",
                     r"^ok 2 pci\.bars # SKIP --stop-on-fail"),
    "duration": ("--run=mm.stress.4level --duration=9 --timeout=0.2",
                 "still running after the timeout"),
    "timeout": ("--run=selftest.hang --timeout=0.1", "timeout of 0.100 s"),
    "profile": (f"{QUICK} --profile=50", "PROFILE source=timer hz=50 "),
    "profile-source": (f"{QUICK} --profile-source=pmu",
                       "source=pmu|WARN --profile unavailable"),
    "cpu": ("--run=selftest.crash --cpu=1", "FAIL CPU 1: "),
    "bar": (f"--run=wc.blocks {WINDOW}", r"writing .* 0x0\+0x2000,"),
    "device": ("--run=nvme.host-queue --device=1b36:0010 --dry-run",
               "would take .* for the nvme driver"),
    "bind": (f"{QUICK} --bind=1af4:1110/0:edu", "for the edu driver"),
    "assign-pci": (f"{QUICK} --assign-pci", "^# --assign-pci: sized 0 of "),
    "require": (f"{QUICK} --require=wc.blocks", r"^not ok 2 wc\.blocks$"),
    "known": ("--run=selftest.fail --known=selftest.fail",
              "verdict=pass pass=0 fail=0 skip=0 known=1$"),
    "strict": (f"{QUICK} --profile-source=pmu --strict", "FAIL --strict: "),
    "min": (f"{QUICK} --min=absent:1", "no such metric was measured"),
    "max": ("--run=bench.stats --max=bench.*:0.001", r"bench\.stats is "),
    "expect": (f"{QUICK} --expect=machine,cpus=2,ram=1G,firmware=*OVMF*",
               r"^ok 2 machine\.expect$"),
    "wc-counter": (f"{QUICK} {WINDOW} --wc-counter=1af4:1110/0+8",
                   r"^# combining=unknown: .* is stuck(.*\n)+not ok 2 wc\."),
    "wc-min-rate": (f"{QUICK} --wc-min-rate=0", r"^not ok 2 mlx5\."),
    "dry-run": (f"--run=wc.blocks {WINDOW} --dry-run", "^# would write "),
    "wc-sequences": (f"--run=wc.blocks {WINDOW} --wc-sequences=sse2",
                     r"the blocks with sse2\n(?!# writing the)"),
    "wc-partial": (f"--run=wc.partial {WINDOW} --wc-partial",
                   r"^ok 1 wc\.partial$"),
    "do": ('--do="read16 1af4:1110/config+2; nonsense; pci"',
           r"^0x1110\n.*\nerror: .*\n(KTAP|1\.\.|# ).*\n.*\n.*\nnot ok 1 mon"),
    "monitor": ("--monitor --net=dhcp", "--net: the monitor does not"),
    "paging": (f"{QUICK} --paging=5level", "paging=5level seed"),
    "unwind": ("--run=selftest.crash --unwind=scan", "guesses from"),
    "e2h": ("--e2h=on", r"plumb: --e2h=on: .* \(from the command line\)$"),
    "exclude": (f"{QUICK} --exclude=1024G+4K", "no usable RAM there"),
    # It only lifts a limit that arm64 has: see test_starting.py.
    "all-ram": ("--run=mm.addresses.4level --all-ram",
                r"physical address bits 0x3ffffff8\nok 1"),
    "config": ("--config=other.cfg",
               r"plumb: \\other\.cfg, line 2: --bar=1234:5678/0: no PCI"),
    "out": (f"{QUICK} --out=old.log", r"is now \\old\.1\.log"),
    "net": (f"{QUICK} --net=dhcp", r"^not ok 1 boot\.setup$"),
    "nic": ("--net=dhcp --nic=1234:5678", "plumb: .*--nic=1234:5678: "),
    "net-wait": ("--net-wait=1", "--net-wait: needs --net"),
    "net-peer": ("--net-peer=a", "--net-peer.*off without --net"),
    "report": ("--report=tcp://a:1", "--report.*off without --net"),
    "serve": ("--serve", "--serve: needs --net"),
    "token": ("--token=Zq9secret", "--token: needs --serve"),
    "console": ("--console=none", "--console: needs --takeover"),
    "finish": ("--takeover --finish=return", "no firmware to return to"),
    # Last, as it does not come back.
    "takeover": (f"{QUICK} --takeover --finish=poweroff", "run: taking over"),
}
KEPT = {"plumb.efi": None, "notes.txt": b"mine\n", "locked.log": OLD_LOG}
SECRET = "--token=Zq9secret --bar=Zq9secret"
COMMANDS = [*UNCHECKED, *(f"{QUICK} --out={name}" for name in KEPT), SECRET,
            *(arguments for arguments, _ in EFFECTS.values())]


@pytest.fixture(scope="module")
def shell(open_lab):
    with open_lab(ARCH) as lab:
        disk = lab.make_disk()
        disk.write("old.log", OLD_LOG)
        disk.write("other.cfg", b"run=pci.*\nbar=1234:5678/0\n")
        for name, data in KEPT.items():
            disk.write(name, data or lab.image.read_bytes())
        guest = lab.boot_shell(disk, ["attrib +r locked.log", *(
            line for each in COMMANDS
            for line in ("echo NEXT-COMMAND", f"plumb.efi {each}"))],
            cpu_count=2, memory_mib=1024)
        guest.wait_for_exit()
        texts = re.split(r"^NEXT-COMMAND\n+", guest.text, flags=re.M)[1:]
        yield SimpleNamespace(lab=lab, disk=disk,
                              texts=dict(zip(COMMANDS, texts, strict=True)))


@pytest.mark.parametrize("arguments", UNCHECKED)
def test_a_request_that_nothing_checked_fails(shell, arguments):
    text = shell.texts[arguments]
    report = ktap.parse(text.encode())
    assert (report.verdict, report.defect) == (Verdict.FAILED, None)
    assert re.search(f"^# FAIL .*{UNCHECKED[arguments]}", text, re.M), text
    assert prove(text.encode()).returncode != 0


def test_every_option_is_in_the_table(shell):
    assert set(re.findall(r"^  --([a-z0-9-]+)", shell.texts["--help"],
                          re.M)) == set(EFFECTS)


@pytest.mark.parametrize("option", EFFECTS)
def test_an_option_takes_effect_or_stops_the_run(shell, option):
    arguments, sign = EFFECTS[option]
    assert f"--{option}" in arguments
    assert re.search(sign, shell.texts[arguments], re.M), \
        shell.texts[arguments]


@pytest.mark.parametrize("name", KEPT)
def test_out_refuses_a_file_that_it_would_lose_or_leave_stale(shell, name):
    report = ktap.parse(shell.texts[f"{QUICK} --out={name}"].encode())
    assert report.verdict is Verdict.USAGE
    assert shell.disk.read(name) == (KEPT[name]
                                     or shell.lab.image.read_bytes())


def test_acpis_timer_checks_the_clock(shell):
    assert re.search(r"^# clock: .*; ACPI timer \d+ kHz$", shell.texts[QUICK],
                     re.M)


def test_out_keeps_an_older_log(shell):
    assert shell.disk.read("old.1.log") == OLD_LOG
    assert b"ok 1 pci.bars" in shell.disk.read("old.log")


def test_a_usage_error_hides_the_token(shell):
    assert "verdict=usage" in shell.texts[SECRET]
    assert "Zq9secret" not in shell.texts[SECRET]


@pytest.mark.parametrize("mode, key, name", [
    ("--finish=poweroff", "\x1b", "Esc"), ("--takeover", "\x03", "Ctrl-C")])
def test_a_key_cuts_a_soak_short(lab, mode, key, name):
    guest = lab.boot("--run=pci.bars,mm.pages", "--soak=1h", mode,
                     cpu_count=1)
    guest.wait_for("# ROUND 2 ")
    guest.qemu.send(key)
    report = guest.wait_for_report()
    assert (report.verdict, report.defect) == (Verdict.FAILED, None)
    assert f"# FAIL the run was cut short by {name}" in guest.text
