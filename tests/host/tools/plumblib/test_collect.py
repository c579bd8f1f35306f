"""`plumb collect`, with simulated machines on loopback."""

import asyncio
import random
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from plumblib.log import collect, ktap
from support.collector import PLUMB, Collector
from support.guest import WAIT_SECONDS

MACHINE = "52-54-00-12-34-56"
RUN = "0123456789abcdef"
END = b"# PLUMB END verdict=pass pass=1 fail=0 skip=0\n"


def log_of(name, notes=20):
    lines = (f"# line {number} of {name}\n" for number in range(notes))
    return f"KTAP version 1\n1..1\n{''.join(lines)}ok 1 a\n".encode() + END


LOG = log_of("the machine")


def greeting(machine=MACHINE, run=RUN, offset=0):
    return (f"# PLUMB STREAM machine={machine} run={run} offset={offset} "
            "later=field\n").encode()


def connect(collector, data):
    link = socket.create_connection(
        ("127.0.0.1", collector.port), WAIT_SECONDS)
    link.sendall(data)
    return link


def confirmed(link):
    """Ends the stream, and gives whether the collector says it is saved."""
    with link:
        try:
            link.shutdown(socket.SHUT_WR)
            return link.recv(1) == b""
        except TimeoutError:
            raise
        except OSError:
            return False


def deliver(collector, data):
    try:
        return confirmed(connect(collector, data))
    except ConnectionError:
        return False


def wait_until_saved(collector, size, suffix=".log"):
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            logs = collector.logs()
        except FileNotFoundError:
            continue
        if sum(len(log) for name, log in logs.items()
               if name.endswith(suffix)) == size:
            return
        time.sleep(0.01)
    pytest.fail(f"{size} bytes were never saved")


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path / "logs") as running:
        yield running


def test_a_log_is_named_by_machine_and_time(collector):
    assert collector.address.startswith("127.0.0.1:")
    assert deliver(collector, greeting() + LOG)
    (name, log), = collector.logs().items()
    assert re.fullmatch(rf"{MACHINE}_\d{{8}}T\d{{6}}Z_{RUN}\.log", name)
    assert log == LOG
    assert collector.next_line() == f"complete: {collector.folder / name}"


@pytest.mark.parametrize("log", [
    b"", LOG[:40], LOG[:-1], LOG + LOG[:40], LOG[:-len(END)] + b"# " + END])
def test_a_log_that_stops_short_is_marked(collector, log):
    assert deliver(collector, greeting() + log)
    (name, saved), = collector.logs().items()
    assert name.endswith(".incomplete.log") and saved == log
    assert collector.next_line().startswith("incomplete: ")


def test_a_sender_may_start_again_from_anywhere_that_is_saved(collector):
    with connect(collector, greeting() + LOG[:100]) as stale:
        wait_until_saved(collector, 100)
        assert deliver(collector, greeting() + LOG[:30])
        assert deliver(collector, greeting(offset=60) + LOG[60:-5])
        stale.sendall(LOG[100:])
        assert confirmed(stale)
    assert deliver(collector, greeting() + LOG)
    (name, log), = collector.logs().items()
    assert log == LOG and "incomplete" not in name


def test_two_boots_under_one_name_are_both_kept(collector):
    other = log_of("another boot")
    assert deliver(collector, greeting() + LOG)
    assert deliver(collector, greeting(offset=10) + other[10:100])
    assert deliver(collector, greeting() + other)
    assert sorted(collector.logs().values()) == sorted([LOG, other])


def test_nothing_that_a_sender_says_chooses_a_path(collector, tmp_path):
    for bad in (greeting(machine="../escaped"), greeting(run=f"{RUN}/../x"),
                greeting(machine=f"{tmp_path}/{MACHINE}"), greeting(run=""),
                greeting(machine=f"{MACHINE}\0"), greeting(offset=-1),
                greeting(offset="1x"), greeting(offset="9" * 400),
                b"x" * 600, b""):
        assert not deliver(collector, bad + LOG)
    assert list(tmp_path.rglob("*")) == [collector.folder]
    assert deliver(collector, greeting() + LOG)
    collector.stop()
    complaints = collector.messages().splitlines()
    assert len(complaints) == 10
    assert all(each.startswith("plumb: dropped 127.0.0.1: it")
               for each in complaints)


def test_a_long_log_is_saved_whole_and_can_be_continued(collector):
    log = LOG.replace(b"ok 1", (b"# " + b"x" * 500 + b"\n") * 40000 + b"ok 1")
    assert deliver(collector, greeting() + log[:-50])
    assert deliver(collector, greeting(offset=len(log) - 99) + log[-99:])
    (name, saved), = collector.logs().items()
    assert saved == log and "incomplete" not in name


def test_what_follows_a_gap_is_kept_and_never_complete(collector):
    start = len(LOG)
    assert deliver(collector, greeting() + LOG[:100])
    assert deliver(collector, greeting(offset=start) + LOG[:60])
    assert deliver(collector, greeting(offset=start + 50) + LOG[50:])
    logs = collector.logs()
    rest = f"# PLUMB GAP bytes={start} before this file\n".encode() + LOG
    assert set(logs.values()) == {LOG[:100], rest}
    assert all(name.endswith(".incomplete.log") for name in logs)
    assert "a part of the log was lost" in ktap.parse(rest).defect


def test_a_silent_sender_is_dropped(monkeypatch):
    monkeypatch.setattr(collect, "GREETING_SECONDS", 0)
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with ours, theirs, pytest.raises(collect.Refusal, match="no greeting"):
        asyncio.run(collect.read_greeting(ours))


def test_a_damaged_greeting_is_refused_or_harmless():
    chance = random.Random(1)
    accepted = 0
    for _ in range(20000):
        line = bytearray(greeting())
        place = chance.randrange(len(line))
        line[place:place + chance.randrange(3)] = chance.choice(
            [b"/", b"..", b" ", b"=", b"", chance.randbytes(1)])
        try:
            parsed = collect.parse_greeting(bytes(line))
        except collect.Refusal:
            continue
        accepted += 1
        assert set(parsed.machine + parsed.run) <= set("0123456789abcdef-")
        assert parsed.offset >= 0
    assert 0 < accepted < 20000


@pytest.mark.parametrize("end", [None, "stop", "kill"])
def test_200_machines_at_once_lose_no_line(tmp_path, end):
    chance = random.Random(2)
    logs = {f"52-54-00-00-00-{number:02x}": log_of(number, notes=1000)
            for number in range(200)}
    cuts = {machine: chance.randrange(len(log))
            for machine, log in logs.items()}
    with ExitStack() as stack:
        collector = stack.enter_context(Collector(tmp_path))

        def connect_all():
            return {machine: stack.enter_context(connect(
                collector, greeting(machine) + log[:cuts[machine]]))
                for machine, log in logs.items()}

        links = connect_all()
        wait_until_saved(collector, sum(cuts.values()), ".incomplete.log")
        if end:
            getattr(collector, end)()
            assert not any(map(confirmed, links.values()))
            collector = stack.enter_context(
                Collector(tmp_path, collector.port))
            links = connect_all()
        for start in range(0, max(map(len, logs.values())), 997):
            for machine, link in links.items():
                link.sendall(logs[machine][cuts[machine] + start:][:997])
        assert all(map(confirmed, links.values()))
        saved = collector.logs()
    assert len(saved) == 200
    assert not any("incomplete" in name for name in saved)
    assert {name[:17]: log for name, log in saved.items()} == logs


def test_it_ends_cleanly_when_asked_to(collector):
    collector.stop()
    assert (collector.wait(0), collector.messages()) == (0, "")


def test_a_port_or_a_folder_that_is_taken_is_a_usage_error(
        collector, tmp_path):
    for options, complaint in (
            ([f"--port={collector.port}"], "cannot listen on 127.0.0.1:"),
            (["--port=0", f"--dir={collector.folder}"], "another collector"),
            (["--port=65536"], "is not a port")):
        result = subprocess.run(
            [sys.executable, "-B", PLUMB, "collect", *options], cwd=tmp_path,
            capture_output=True, text=True, timeout=WAIT_SECONDS)
        assert result.returncode == 2 and complaint in result.stderr
