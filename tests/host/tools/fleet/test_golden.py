"""What plumb golden writes. tests/qemu/test_golden.py boots with it."""

import re

import pytest

from tests.host.tools.fleet.fleet_support import FIRMWARE, GOOD, edit, failing
from tests.host.tools.plumblib.log_support import KNOWN, USAGE

ON_HARDWARE = (", under a hypervisor", "",
               "type-in-effect=unknown", "type-in-effect=yes")


@pytest.fixture
def golden(command):
    """Gives the lines that are in force."""
    def run(log, *arguments):
        status, out, error = command("golden", *arguments, log=log)
        assert status == 0, error
        return re.findall(r"^\w.*", out, re.MULTILINE)
    return run


def values(lines, key):
    return ",".join(line.partition(" = ")[2] for line in lines
                    if line.startswith(f"{key} = ")).split(",")


def with_options(options):
    return edit(GOOD, "--finish=poweroff", options)


def server(count, device):
    return edit(GOOD, "ok 4 ", "".join(
        f"# PCI {address} function id={device(index)} class=020000 parent=0\n"
        f"# PCI {address} link speed=16 width={8 << index % 2}\n"
        + "".join(f"# PCI {address} bar index={bar} prefetchable=yes "
                  f"size={1 << index % 3}T\n" for bar in (0, 2, 4))
        for index in range(count)
        for address in [f"0001:{index >> 3:02x}:00.{index % 8}"]) + "ok 4 ")


def test_the_machine_and_its_devices_are_expected(golden):
    assert {"expect = machine,cpus=2", "expect = machine,ram=511M",
            f'expect = "machine,firmware={FIRMWARE}"',
            "expect = 1af4:1110,count=1,bar0=256,bar2=2M:prefetchable",
            "expect = 1b36:000c,count=1,width=16,speed=16,bar0=4K"
            } <= set(golden(GOOD))


def test_grants_and_what_needs_them_are_in_force_only_on_request(
        golden, command):
    plain = golden(edit(GOOD, "wc.cpus", "card.mine"), "--margin=50")
    assert not [each for each in plain if each.startswith(("bar", "min"))]
    assert values(plain, "require") == [
        "pci.bars", "pci.config", "pci.inventory", "mm.reach.4level"]
    granted = golden(GOOD, "--grants")
    assert "bar = 1af4:1110/2" in granted
    assert "wc.blocks" in values(granted, "require")
    assert "OVERWRITTEN: 0000:00:01.0" in command(
        "golden", "--grants", "log")[2]


def test_timings_get_limits_on_hardware_or_on_request(golden):
    def limits(log, *arguments):
        return [each for each in golden(log, "--grants", *arguments)
                if each.startswith(("min", "max"))]

    log = re.sub(r"(combining\.(?:write|latency) value=)\S+", r"\g<1>700.000",
                 GOOD)
    assert not limits(log)
    assert not limits(edit(log, *ON_HARDWARE[:2]))
    assert not limits(edit(log, *ON_HARDWARE[2:]))
    found = limits(edit(log, *ON_HARDWARE))
    assert {"min = wc.matrix.socket0.combining.write:490.000",
            "max = wc.matrix.socket0.combining.latency:1020.000"} <= set(found)
    assert not re.search(r"p99|\.min|reach|\.low", " ".join(found))
    assert "min = wc.matrix.socket0.combining.write:350.000" in limits(
        log, "--margin=50")


def test_no_secret_and_no_address_of_the_machine_is_copied(command):
    log = with_options("--token=hunter2 --net=10.1.2.3/24 --serve --seed=4242 "
                       "--nic=52:54:00:12:34:56 --exclude=0x77000+4K")
    out = command("golden", "--grants", log=log)[1]
    assert not re.search("hunter2|10.1.2.3|52:54|0x77000|4242|0041701", out)


def test_known_failures_stay_known_and_are_not_required(golden):
    assert values(golden(with_options("--known=mm.a,order.*")), "known") == [
        "mm.a", "order.*"]
    lines = golden(KNOWN, "--grants")
    assert values(lines, "known") == ["wc.throughput"]
    assert "wc.throughput" not in values(lines, "require")


@pytest.mark.parametrize("log, words", [
    (failing(GOOD), "FAILED"), (GOOD[:-200], "INCOMPLETE"), ("", "INCOMPLETE"),
    (USAGE, "USAGE"), (with_options("--dry-run"), "dry run"),
    (with_options("--assign-pci"), "--grants")], ids=range(6))
def test_a_run_that_vouches_for_nothing_is_refused(command, log, words):
    status, out, error = command("golden", log=log)
    assert (status, out) == (2, "") and words in error


def test_a_link_that_may_idle_or_is_down_sets_no_speed(golden):
    assert "expect = 1b36:000c,count=1,width=16,bar0=4K" in golden(
        edit(GOOD, "class=00ff00", "class=030000"))
    assert "expect = 1b36:000c,count=1,bar0=4K" in golden(
        re.sub(r"# PCI +0000:01.*\n", "", GOOD))


def test_bars_that_only_a_grant_sizes_are_not_expected_without_it(golden):
    log = edit(GOOD, "cpu=0xc0000000 size=1M", "cpu=0xc0000000")
    assert "expect = 1af4:1110,count=1" in golden(log)


def test_a_large_server_fits_the_images_limit(command, golden):
    assert ("expect = 0001:00:00.1,id=15b3:1019,width=16,"
            "bar0=2048G:prefetchable,bar2=2048G:prefetchable,"
            "bar4=2048G:prefetchable") in golden(
                server(400, lambda _: "15b3:1019"))
    _, out, error = command("golden", log=server(900, lambda _: "15b3:1019"))
    assert "15b3:1019,count=900,speed=16\n" in out and "64 KiB" in error
    assert len(out) < 64 << 10
    assert command("golden", log=server(
        900, lambda index: f"15b3:{index:04x}"))[0] == 2
