"""The one reader of logs: every kind of capture, and captures of any size."""

import cProfile
import gc
import itertools
import pstats
import subprocess
import sys
import tracemalloc

import pytest

from plumblib.log import ktap, logfile
from plumblib.log.capture import console_lines
from plumblib.log.ktap import Verdict
from tests.host.tools.plumblib.log_support import FAILING, HUNG, PASSING

NOISE = (b"\x1b[2J\x1b[=3h\xff\xfeBdsDxe: v2.7\r\nok 9 not.ours\r\n"
         b"# machine: not ours\r\n" + b"\x1b[01;01H\xcd menu" * 900)
STAMPS = [
    "[   12.345678] ", "[0.000001 0.000001] ", "Dec 25 09:20:41 ",
    "2026-12-25T09:20:41.1234567Z ", "[Fri Dec 25 09:20:41.123 2026] ",
    "[09:20:41]", "1798190441\t", "2026-12-25 09:20:41,123 | node3 | ",
    "Dec 25 09:20:41 rack7 plumb: "]


def stamped(log, stamp):
    return "".join(stamp + line for line in log.splitlines(keepends=True))


def coloured(log):
    return log.replace("ok ", "\x1b[1;32mok\x1b(B\x1b[m ").replace(
        "# RUN", "\x1b]0;title\x07# RUN")


CAPTURES = {
    "crlf": FAILING.replace("\n", "\r\n").encode(),
    "cr": FAILING.replace("\n", "\r").encode(),
    "crcrlf": FAILING.replace("\n", "\r\r\n").encode(),
    "lfcr": FAILING.replace("\n", "\n\r").encode(),
    "telnet": FAILING.replace("\n", "\r\0\r\n").encode(),
    "unended": FAILING.rstrip().encode(),
    "noise": NOISE + FAILING.encode() + b"Shell> \r\n# comment\r\n",
    "escapes": coloured(FAILING).encode(),
    "two-encodings": FAILING[:900].encode() + FAILING[900:].encode("utf-16"),
    "all": stamped(coloured(FAILING), STAMPS[0]).replace(
        "\n", "\r\n").encode("utf-16"),
    **{codec: FAILING.encode(codec)
       for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
    **{stamp: stamped(FAILING, stamp).encode() for stamp in STAMPS}}


@pytest.mark.parametrize("capture", CAPTURES)
def test_each_capture_gives_what_the_clean_log_does(command, capture):
    for arguments, status in (["report", "--format=json"], 1), (["folded"], 0):
        expected = command(*arguments, log=FAILING)
        assert expected[0] == status
        assert command(*arguments, log=CAPTURES[capture]) == expected


@pytest.mark.parametrize("capture", ["crcrlf", "cr", "all"])
@pytest.mark.parametrize("size", [1, 7])
def test_it_does_not_matter_where_chunks_end(capture, size):
    log = CAPTURES[capture]
    chunks = (log[start:start + size] for start in range(0, len(log), size))
    lines = console_lines(logfile.split_lines(chunks))
    assert [each.text for each in lines] == FAILING.splitlines()


@pytest.mark.parametrize("line", [
    "not ok 1 a", "# took 1.5 s # ok 2 b", "ok 1 a.1.5 # SKIP b",
    "firmware says ok 1 a", "# | " + PASSING.splitlines()[0]])
def test_no_part_of_the_images_line_is_taken_for_a_prefix(line):
    assert logfile.clean(line.encode()) == line
    found, = console_lines([line])
    assert " ".join(filter(None, found)) == line


def test_a_digit_lost_to_noise_gives_no_wrong_value():
    log = PASSING.replace("=846.", "=8\xb46.").encode("latin-1")
    assert ktap.parse(log).metrics == ktap.parse(PASSING.encode()).metrics[1:]


def test_a_second_run_cut_anywhere_spoils_the_pass():
    banner = PASSING.index("base=") + len("base=0x13c340000\n")
    for length in range(banner, len(PASSING.rstrip()), 13):
        runs = ktap.parse_runs((PASSING + PASSING[:length]).encode())
        assert [each.verdict for each in runs] == [
            Verdict.PASSED, Verdict.INCOMPLETE], length


def test_a_boot_that_follows_a_hang_or_a_lost_start_is_another_run():
    headless = PASSING[PASSING.index("# RUN pci.inv"):]
    log = HUNG + "# METRIC id=a val\x1b[2J" + PASSING + headless + FAILING
    assert [each.verdict for each in ktap.parse_runs(log.encode())] == [
        Verdict.INCOMPLETE, Verdict.PASSED, Verdict.INCOMPLETE, Verdict.FAILED]


def test_a_run_without_end_is_not_kept_whole(monkeypatch):
    monkeypatch.setattr(ktap, "MAX_RUN_BYTES", 10000)
    log = PASSING.replace("ok 5", "# x\n" * 999 + "ok 5")
    report = ktap.parse(log.encode())
    assert len(list(report.notes_by_test())) < 200
    assert "MiB to hold" in report.defect


@pytest.mark.parametrize("arguments", [
    ["report", "--format=text"], ["report", "--format=json"],
    ["report", "--format=junit"], ["report", "--format=html"], ["diff"],
    ["folded"], ["symbolize"]], ids=" ".join)
def test_more_runs_take_no_more_memory(command, monkeypatch, capfd, arguments):
    monkeypatch.setattr(logfile, "CHUNK_BYTES", 1024)
    monkeypatch.setattr(capfd, "readouterr", tuple)

    def peak(runs):
        with open("log", "w") as file:
            file.writelines(itertools.repeat(PASSING, runs))
        gc.collect()
        tracemalloc.start()
        try:
            assert command(*arguments, "log") == (0,)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The first call fills caches.
    _, few, many = peak(2), peak(20), peak(70)
    # Garbage may wait for the collector, but a kept run costs far more.
    assert many - few < 50 * 2 * len(PASSING)


@pytest.mark.parametrize("make", [
    lambda count: PASSING * count,
    lambda count: HUNG + HUNG[HUNG.index("# RUN mlx"):] * count
], ids=["many-runs", "one-long-run"])
def test_work_grows_in_step_with_the_log(command, make):
    def calls(count):
        with cProfile.Profile() as profile:
            command("report", "--format=json", log=make(count))
        return pstats.Stats(profile).total_calls

    _, small, medium, large = map(calls, (1, 10, 20, 40))
    assert large - medium == pytest.approx(2 * (medium - small), rel=0.02)


def test_100_mb_are_read_within_64_mb(root, tmp_path):
    """Runs between lines that never end, and endless escapes and returns."""
    with open(tmp_path / "log", "wb") as file:
        for filler in b"x", b"\r", b"\x1b[", b"1:00 ", b"\0":
            file.write(filler * (20_000_000 // len(filler)) + PASSING.encode())
    result = subprocess.run(
        ["bash", "-c", 'ulimit -d 65536 && exec "$@"', "-", sys.executable,
         root / "tools/plumb", "report", tmp_path / "log"],
        capture_output=True, text=True, timeout=300)
    (tmp_path / "log").unlink()
    assert result.stdout.endswith("(5 runs: 5 passed)\n"), result.stderr
