"""`plumb run` excuses QEMU's own faults, and only where they exist."""

import re

import pytest

from plumblib.vm import boots, known
from plumblib.vm.known import KnownFault
from plumblib.vm.run import Conclusion, Verdict

FAULTS = (KnownFault("7.2", "x86_64", "mm.a", "it forgets a bit"),
          KnownFault("7.2", "x86_64", "bench.b", "it counts twice"),
          KnownFault("7.2", "aarch64", "mm.c", "it ignores a limit"),
          KnownFault("8.0", "x86_64", "mm.d", "it is too new"))


@pytest.fixture
def boot(command, monkeypatch, tmp_path):
    """Gives the image's options, the deadline, and what was printed."""
    calls = []

    def run(argv, display, seconds, *rest):
        calls.append((argv[argv.index("-append") + 1].split(), seconds))
        return Conclusion(Verdict.PASSED, "", 1, excused=("mm.a.4k", "own"))

    def start(verb, *arguments):
        _, out, _ = command(
            verb, f"--images={tmp_path}", "--arch=x86_64", *arguments)
        return *calls.pop(), out

    (tmp_path / "x86_64").mkdir()
    (tmp_path / "x86_64/plumb.efi").touch()
    (tmp_path / "machines").write_text("[a]\narch = x86_64\n")
    monkeypatch.setattr(known, "KNOWN_FAULTS", FAULTS)
    monkeypatch.setattr(known, "qemu_version", lambda program: "7.2")
    monkeypatch.setattr(boots, "run", run)
    return start


@pytest.mark.parametrize("arguments, lists", [
    (["run"], ["mm.a,bench.b"]), (["bench"], ["bench.b"]),
    (["run", "--matrix=machines"], ["mm.a,bench.b"]),
    (["run", "--qemu=-accel tcg,thread=single"], ["mm.a,bench.b"]),
    (["run", "--", "--run=mm.*", "--known=own"], ["mm.a", "own"]),
    (["run", "--qemu=-accel kvm"], []), (["run", "--qemu=-enable-kvm"], []),
    (["run", "--", "--run=pci.*"], []), (["run", "--", "--list"], [])])
def test_only_this_emulators_faults_are_excused(boot, arguments, lists):
    assert [each.removeprefix("--known=") for each in boot(*arguments)[0]
            if each.startswith("--known=")] == lists


def test_the_summary_says_which_faults_were_found(boot):
    out = boot("run")[2]
    assert "mm.a found a known fault of QEMU 7.2: it forgets a bit\n" in out
    assert "counts twice" not in out


def test_the_deadline_allows_for_a_soak(boot):
    assert boot("run", "--", "--soak=1.5h")[1] == 5400 + 300
    assert boot("run", "--deadline=9", "--", "--soak=1h")[1] == 9


def test_the_network_benchmark_drops_no_option(command):
    status, _, err = command("bench", "--net", "--qemu=-accel kvm")
    assert status == 2 and "no --qemu" in err


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_changelog_gives_the_line_for_qemu_7_2(root, arch):
    tests = [each.test for each in known.KNOWN_FAULTS
             if (each.arch, each.version) == (arch, "7.2")]
    assert re.search(rf"{arch}: +--known={re.escape(','.join(tests))}\n",
                     (root / "CHANGELOG.md").read_text())
