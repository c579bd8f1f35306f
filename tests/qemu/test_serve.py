"""--serve, with curl and the window's backing file as witnesses."""

import json
import random
import re
import socket
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Verdict
from plumblib.vm.machine import (SERVICE_ADDRESS, WINDOW_BYTES, WINDOW_GRANT,
                                 Nic)
from support.collector import Collector
from support.served import TOKEN, Link, Served, forwarding

SMALL = {"cpu_count": 2, "memory_mib": 512, "nvme": False}
SERVE = ("--net=dhcp", "--serve", f"--token={TOKEN}", "--run=pci.bars")
DRIVERS = {"firmware": ("virtio-net-pci",),
           "virtio": ("virtio-net-pci", "--takeover"),
           "e1000e": ("e1000e", "--takeover")}
IO = "GET /stats/window/io"
RESET = "POST /stats/reset_all"
REGION = 1 << 16


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_driver_serves_curl(lab, driver):
    model, *mode = DRIVERS[driver]
    served = Served(lab.boot(*SERVE, WINDOW_GRANT, *mode, **SMALL,
                             nics=(forwarding(model),)))
    assert served.report.verdict is Verdict.PASSED
    assert b"/stats/net/io\n" in served.ok("/stats")

    data = random.Random(1).randbytes(200_001)
    served.ok("/window/write?offset=0x1003", data)
    expected = (bytes(0x1003) + data).ljust(WINDOW_BYTES, b"\0")
    assert served.curl("/window/write?offset=0", b"no", "A: b")[0] == 401
    assert served.curl(f"/window/write?offset={2**64 - 1}", b"no")[0] == 416
    assert lab.window.read_bytes() == expected
    assert served.ok("/window/read?offset=4099&length=200001", b"") == data

    # A run changes the paging format, and maps the window in its own ways.
    log = served.ok("/run", b"--run=mm.pages,wc.blocks,smp.online")
    report = ktap.parse(log)
    assert report.verdict is Verdict.PASSED and report.counts[2] == 0
    results = json.loads(served.ok("/results.json"))
    assert (results["format"], results["run"]) == (1, 2)
    assert [(test["name"], test["result"]) for test in results["tests"]] == [
        (each.name, each.outcome.value) for each in report.results]

    served.ok("/stats/reset_all", b"1")
    for offset in 0, WINDOW_BYTES - 4096:
        assert (served.ok(f"/window/read?offset={offset}&length=4096", b"")
                == lab.window.read_bytes()[offset:offset + 4096])
    served.ok("/window/write?offset=0", data[:4096])
    assert served.ok("/stats/window/io") == b"2 8192 1 4096 0\n"

    whole = served.ok("/log")
    served.ok("/finish", b"--finish=poweroff")
    served.guest.wait_for_exit()
    assert whole.endswith(log) and whole.decode() in served.guest.text
    assert TOKEN not in served.guest.text


def test_in_the_shell(open_lab):
    serve = f"plumb.efi {' '.join(SERVE)}"
    commands = [
        f"{serve} --bar=1af4:1110/2@0x800+0x3000 --out=runs.log "
        f"--report=tcp://{SERVICE_ADDRESS}:5140",
        "echo STATUS %lasterror%",
        f"{serve} --nic=52:54:00:00:00:02 --net-wait=0.2",
        f"{serve} {WINDOW_GRANT} --dry-run",
        f"plumb.efi --net=dhcp --serve --run=pci.bars {WINDOW_GRANT}"]
    with open_lab("aarch64") as lab, Collector(lab.folder / "logs") as saved:
        disk = lab.make_disk()
        relay = f"socat -t5 - TCP:{saved.address}"
        guest = lab.boot_shell(disk, commands, **SMALL, nics=(
            forwarding(services=((5140, relay),)),
            Nic(mac="52:54:00:00:00:02",
                network_options=("ipv4=off", "ipv6=on"))),
            # With a boot order, firmware tries no network boot first.
            extra_arguments=("-global", "virtio-blk-pci.bootindex=0"))
        served = Served(guest)
        # Each run is delivered when it ends, not when the image does.
        assert saved.next_line().startswith("complete: ")

        # The grant's only whole pages are those from 0x1000 to 0x3000.
        for offset, status in (0x7ff, 416), (0x801, 416), (0x800, 200):
            assert served.curl(f"/window/write?offset={offset}",
                               b"x" * 0x2000)[0] == status
        window = (bytes(0x1000) + b"x" * 0x2000).ljust(WINDOW_BYTES, b"\0")
        for body, status in ((WINDOW_GRANT, 403), ("--run=nothing", 400),
                             ("--cpu=2", 400), ("--repeat=100000", 507)):
            assert served.curl("/run", body.encode())[0] == status
        served.ok("/run", b"--run=selftest.crash")
        assert b"would write" in served.ok("/run", b"--run=wc.* --dry-run")
        served.ok("/run", b"")
        assert [json.loads(served.ok(f"/results.json?run={run}"))["verdict"]
                for run in (1, 2, 3, 4)] == ["pass", "fail", "pass", "pass"]
        log = served.ok("/log")
        served.ok("/finish", b"")

        # EFI_ABORTED, since one of the runs failed.
        assert guest.wait_for(r"STATUS (0x\w+)")[1] == "0x15"
        guest.wait_for("not serving: no DHCP server has answered")
        guest.wait_for("not serving: the network is off")
        guest.wait_for("POST is off without --token")
        guest.wait_for_report()
        assert served.curl("/window/write?offset=0", b"no")[0] == 403
        assert served.curl("/finish", b"")[0] == 403
        assert served.ok("/stats/window/io") == b"0 0 0 0 0\n"
        guest.qemu.stop()
        assert lab.window.read_bytes() == window
        assert list(saved.logs().values()) == [log]
        assert disk.read("runs.log") == log and TOKEN.encode() not in log


@pytest.fixture(scope="module")
def served(open_lab):
    with open_lab("aarch64") as lab:
        yield Served(lab.boot(*SERVE, WINDOW_GRANT, "--takeover", **SMALL,
                              nics=(forwarding(),)))


@pytest.fixture
def connect(served):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Link(served.port)))


def usage_at_rest(link):
    """Less what the last reply, which may be unacknowledged, still holds."""
    link.wait_until("GET /usage", lambda text: b"connections=1 " in text)
    usage = link.wait_until(
        "GET /usage", lambda text: b" net_buffers=0 " in text)
    assert b" heap_bytes=0 " not in usage
    return dict(word.split("=") for word in usage.decode().split())


def cut_off(link):
    link.socket.setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def mixed_requests(port, number, count):
    """Works in a region of its own, and gives what it should have added."""
    chance = random.Random(number)
    link = Link(port)
    base, spoiled = 2 * number * REGION, (2 * number + 1) * REGION
    shadow = bytearray(link.ask(f"POST /window/read?offset={base}&length=64K"))
    tally = Counter(reads=1, read_bytes=REGION, completions=1)
    for _ in range(count - 1):
        kind = chance.randrange(100)
        data = chance.randbytes(chance.randrange(2, 3000))
        at, size = chance.randrange(REGION - len(data)), len(data)
        if kind < 35:
            link.ask(f"POST /window/write?offset={base + at}", data)
            shadow[at:at + size] = data
            tally.update(writes=1, write_bytes=size, completions=1)
        elif kind < 70:
            assert shadow[at:at + size] == link.ask(
                f"POST /window/read?offset={base + at}&length={size}")
            tally.update(reads=1, read_bytes=size, completions=1)
        elif kind < 90:
            assert link.ask(chance.choice(
                [IO, "GET /stats", "GET /results.json", "GET /log"]))
        elif kind < 94:
            link.send(f"POST /window/read?offset={2**64 - 1}&length={size}")
            assert link.reply()[0] == 416
        else:
            if kind < 96:
                link.send(f"POST /window/write?offset={base}", data,
                          header="Authorization: Bearer wrong")
                assert link.reply()[0] == 401
            elif kind < 98:
                link.begin_write(spoiled, size)
                link.socket.sendall(data[:size // 2])
                tally.update(writes=1, write_bytes=size)
            elif kind < 99:
                link.socket.sendall(b"POST /window/write?offset=0 HT")
            else:
                link.send(f"POST /window/read?offset={spoiled}&length=64K")
                assert link.read_head() == (200, REGION)
                tally.update(reads=1, read_bytes=REGION, doubtful=1)
            if size % 2:
                cut_off(link)
            link.close()
            link = Link(port)
    link.close()
    return tally


def test_10000_mixed_requests_are_counted_and_leave_nothing(served, connect):
    link = connect()
    before = usage_at_rest(link)
    link.ask(RESET, b"1")
    link.close()
    with ThreadPoolExecutor(8) as pool:
        tally = sum(pool.map(lambda number: mixed_requests(
            served.port, number, 1250), range(8)), Counter())
    link = connect()
    assert usage_at_rest(link) == before
    assert link.ask(IO).decode() == (
        "{reads} {read_bytes} {writes} {write_bytes} 0\n".format(**tally))
    completions = int(link.ask("GET /stats/window/completions").split()[0])
    assert 0 <= completions - tally["completions"] <= tally["doubtful"]


def test_a_reset_under_load_leaves_the_gauge_alone(served, connect):
    link = connect()
    usage_at_rest(link)
    held = [connect() for _ in range(3)]

    def load(other):
        for _ in range(100):
            other.ask("POST /window/write?offset=0", bytes(8192))

    for each in held:
        each.begin_write(0, 50_000)
    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(load, connect()) for _ in range(4)]
        while not all(each.done() for each in loads):
            link.ask(RESET, b"1")
            assert 3 <= int(link.ask(IO).split()[4]) <= 7
            for each in held:
                each.socket.sendall(bytes(20))
        assert [each.result() for each in loads] == [None] * 4
    link.ask(RESET, b"1")
    assert link.ask(IO) == b"0 0 0 0 3\n"
    for each in held:
        each.close()
    assert link.wait_until(IO, lambda io: io.endswith(b" 0\n")) == (
        b"0 0 0 0 0\n")


def test_runs_leave_no_memory_behind(served, connect):
    def heap_after_runs():
        for _ in range(2):
            served.ok("/run", b"--run=pci.e* --expect=1af4:1110")
            assert served.curl("/run", b"--run=a,b")[0] == 400
        return int(usage_at_rest(link)["heap_bytes"])

    link = connect()
    before = heap_after_runs()
    # The list of runs grows by 32 bytes, and the allocator may hand out 16
    # more. The least leak in each of two runs would add 64.
    assert heap_after_runs() <= before + 48


def test_slow_clients_fill_the_server_only_for_a_while(served, connect):
    first = connect()
    usage_at_rest(first)
    slow = [first, *(connect() for _ in range(15))]
    for link in slow:
        link.begin_write(0, 100)
    assert connect().reply() == (503, b"all 16 connections are in use\n")
    assert [link.reply()[0] for link in slow] == [408] * 16
    assert re.fullmatch(rb"(\d+ ){4}0\n", served.ok("/stats/window/io"))
