"""The inventory and the error watch, with QEMU as the witness."""

import re
import struct
from types import SimpleNamespace

import pytest

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.known import known_options
from plumblib.vm.machine import WINDOW_BYTES, WINDOW_GRANT
from support import inventory
from support.debugger import Debugger
from support.lab import SKIP_SLOW

# Beside the NVMe controller and ivshmem that every machine has.
DEVICES = (
    "edu",
    "pcie-root-port,id=near,chassis=2,x-speed=16,x-width=16",
    "x3130-upstream,id=switch,bus=near",
    "xio3130-downstream,id=left,bus=switch,chassis=3",
    "xio3130-downstream,id=right,bus=switch,chassis=4",
    "e1000e,id=nic,bus=left,romfile=",
    "pxb-pcie,id=second,bus_nr=128,bus=pcie.0",
    "pcie-root-port,id=far,bus=second,chassis=5",
    "pci-testdev,bus=far,membar=64G")
NIC = "8086:10d3"
MODES = {"default": (), "takeover": ("--takeover",)}
CPUS = {"x86_64": "max,phys-bits=44", "aarch64": None}
# Where the board puts PCI's I/O space, and the call's return address.
IO_BASE = {"x86_64": 0, "aarch64": 0x3eff0000}
RETURN_ADDRESS = {"x86_64": "*(long *)$sp", "aarch64": "$x30"}
WRITES = "pci_cfg_write", "memory_region_ops_write"
CONFIG_REGIONS = "pcie-mmcfg-mmio", "pci-conf-data"
BAD_TLP, COMPLETION_TIMEOUT = 1 << 6, 1 << 14


def start(lab, *options, arguments=()):
    """Stopped at the image's entry point."""
    return Debugger(
        lab, *options, "--finish=halt", cpu=CPUS[lab.arch], cpu_count=2,
        memory_mib=512, extra_arguments=(*arguments, *(
            word for each in DEVICES for word in ("-device", each))))


def query_pci(qmp):
    """Each function by address, with its `parent` added."""
    def walk(devices, parent):
        for each in devices:
            address = "0000:{bus:02x}:{slot:02x}.{function}".format(**each)
            yield address, {**each, "parent": parent}
            yield from walk(each.get("pci_bridge", {}).get("devices", []),
                            address)
    return {address: each for bus in qmp.execute("query-pci") for address, each
            in walk(bus["devices"], f"0000:{bus['bus']:02x}")}


def addresses(qmp):
    return {each["qdev_id"]: address
            for address, each in query_pci(qmp).items()}


def enable_decoding(guest, functions):
    """QEMU tells a BAR's address only while the function decodes it. Its own
    debugger turns that on, once the run is over."""
    base = int(re.search(r"# ECAM: .* base (\w+)", guest.text)[1], 16)
    guest.gdb("maintenance packet Qqemu.PhyMemMode:1", *(
        "set *(short *){:#x} |= 3".format(base + 4 + (
            each["bus"] << 20 | each["slot"] << 15 | each["function"] << 12))
        for each in functions.values()), resume=False)


@pytest.fixture(scope="module", params=MODES)
def traced(request, arch, open_lab):
    """A default run, with every write traced from the image's first
    instruction until it halts. That takes in whatever firmware does for it.
    Only the inside of ExitBootServices is set apart, between breakpoints."""
    with open_lab(arch) as lab:
        trace = lab.folder / "trace"
        contents = bytes(range(256)) * (WINDOW_BYTES // 256)
        debugger = start(lab, *MODES[request.param], "--duration=0.02",
                         *([SKIP_SLOW] if MODES[request.param]
                           else known_options(arch)),
                         arguments=("-D", str(trace)))
        guest = debugger.guest
        with lab.window.open("r+b") as window:
            window.write(contents)
        for event in WRITES:
            guest.qmp.execute("trace-event-set-state", name=event, enable=True)

        left = back = 0
        if request.param == "takeover":
            debugger.run("hbreak *efi_exit_boot_services", "continue",
                         "delete", "hbreak *efi.boot->ExitBootServices",
                         "continue")
            left = trace.stat().st_size
            debugger.run(f"hbreak *({RETURN_ADDRESS[arch]})", "continue")
            back = trace.stat().st_size
        debugger.resume()
        report = guest.wait_for_report()
        guest.qmp.execute("stop")
        text = trace.read_text()
        enable_decoding(guest, query_pci(guest.qmp))
        yield SimpleNamespace(
            arch=arch, report=report, writes=text[:left] + text[back:],
            planted=trace.read_text()[len(text):], qemu=query_pci(guest.qmp),
            window_is_intact=lab.window.read_bytes() == contents)


def device_writes(traced, text):
    bars = [range(base + bar["address"], base + bar["address"] + bar["size"])
            for each in traced.qemu.values() for bar in each["regions"]
            for base in [IO_BASE[traced.arch] if bar["type"] == "io" else 0]
            if bar["address"] != -1]
    return re.findall(r"pci_cfg_write.*", text) + [
        (address, name) for address, name in re.findall(
            r"memory_region_ops_write .* addr (\w+) .* name '(.*)'", text)
        if name in CONFIG_REGIONS
        or any(int(address, 16) in bar for bar in bars)]


def test_a_default_run_writes_to_no_bar_and_no_configuration_space(traced):
    assert traced.report.verdict is Verdict.PASSED
    assert device_writes(traced, traced.writes) == []
    # This BAR is RAM to QEMU, which traces no access to it.
    assert traced.window_is_intact


def test_the_trace_would_have_shown_a_write(traced):
    assert re.search("name '(serial|pl011)'", traced.writes)
    assert len(device_writes(traced, traced.planted)) >= 2 * len(traced.qemu)


def assert_bars_match(ours, theirs):
    expected = []
    for bar in theirs["regions"]:
        if bar["bar"] < 6:
            kind = ("io" if bar["type"] == "io"
                    else "mem64" if bar["mem_type_64"] else "mem32")
            expected.append((bar["bar"], kind, bar.get("prefetch", False),
                             bar["address"], bar["size"]))
    assert expected == [
        (int(bar["index"]), bar["kind"], bar["prefetchable"] == "yes",
         int(bar["bus"], 16), inventory.size(bar["size"]))
        for bar in ours.records["bar"]]
    assert all(bar["cpu"] == bar["bus"] for bar in ours.records["bar"]
               if bar["kind"] != "io")


def assert_bridge_matches(ours, theirs):
    expected = {}
    if bus := theirs.get("pci_bridge", {}).get("bus"):
        expected["buses"] = "{secondary:02x}-{subordinate:02x}".format(**bus)
        for kind in "io", "memory", "prefetchable":
            window = bus[f"{kind}_range"]
            if 0 <= window["base"] <= window["limit"]:
                expected[kind] = "{base:#x}-{limit:#x}".format(**window)
    assert ours["bridge"] == expected


def read_inventory(report):
    return inventory.parse(report.result("pci.inventory").notes)


def test_the_inventory_matches_query_pci(traced):
    found = read_inventory(traced.report)
    assert sorted(found) == sorted(traced.qemu)
    for address, theirs in traced.qemu.items():
        ours = found[address]["function"]
        assert (ours["id"], int(ours["class"][:4], 16), ours["parent"]) == (
            "{vendor:04x}:{device:04x}".format(**theirs["id"]),
            theirs["class_info"]["class"], theirs["parent"])
        assert_bars_match(found[address], theirs)
        assert_bridge_matches(found[address], theirs)


def test_the_topology_is_the_hard_one(traced):
    found = read_inventory(traced.report).values()
    assert max(each.depth for each in found) == 3
    assert "0000:80" in [each["function"]["parent"] for each in found]
    assert "64G" in [each["bar"].get("size") for each in found]


def test_each_warning_is_an_overlap_that_qemu_shows_too(traced):
    """OVMF reserves 512 ports for a hot-plug bridge, which decodes 4096."""
    expected = [
        f"WARN {address} overlap: BAR {bar['bar']} at {bar['address']:#x} "
        f"overlaps the io window at {window['base']:#x} of {neighbour}"
        for neighbour, bridge in traced.qemu.items() if "pci_bridge" in bridge
        for window in [bridge["pci_bridge"]["bus"]["io_range"]]
        for address, each in traced.qemu.items()
        if each["parent"] == bridge["parent"]
        for bar in each["regions"] if bar["type"] == "io"
        and window["base"] <= bar["address"] <= window["limit"]]
    assert sorted(expected) == sorted(
        note for note in traced.report.result("pci.inventory").notes
        if note.startswith("WARN"))


def hide_mcfg(debugger):
    """Renames the table, in a way that keeps its checksum."""
    memory = debugger.guest.qmp.read_physical
    tables, count = debugger.values(
        "efi.system->ConfigurationTable", "efi.system->NumberOfTableEntries",
        after=("hbreak *efi_take_snapshot", "continue"))
    rsdp = next(table for guid, table in struct.iter_unpack(
        "<I12xQ", memory(tables, 24 * count)) if guid == 0x8868e871)
    xsdt, = struct.unpack("<Q", memory(rsdp + 24, 8))
    length, = struct.unpack("<I", memory(xsdt + 4, 4))
    mcfg = next(table for table, in struct.iter_unpack(
        "<Q", memory(xsdt + 36, length - 36)) if memory(table, 4) == b"MCFG")
    debugger.run(f"set *(short *){mcfg:#x} = 'C' | 'M' << 8")


def inject(qmp, device, error, flags=""):
    assert qmp.monitor(
        f"pcie_aer_inject_error {flags} {device} {error}").startswith("OK")


# How each machine's configuration space is reached.
ROUTES = {
    ("x86_64", "default", True): "ECAM",
    ("aarch64", "takeover", True): "ECAM",
    ("x86_64", "default", False): "firmware",
    ("aarch64", "default", False): "firmware",
    ("x86_64", "takeover", False): "ports",
    ("aarch64", "takeover", False): None,
}


@pytest.fixture(scope="module", params=ROUTES,
                ids=lambda key: f"{key[0]}-{key[1]}-{ROUTES[key]}")
def troubled(request, open_lab):
    """One error comes before the first test, and one during it."""
    arch, mode, has_mcfg = request.param
    with open_lab(arch) as lab:
        debugger = start(
            lab, *MODES[mode], "--run=pci.bars,pci.*", WINDOW_GRANT,
            f"--expect={NIC},width=4,speed=2.5", "--expect=1b36:0010,width=1")
        qmp = debugger.guest.qmp
        inject(qmp, "right", BAD_TLP, "-c")
        if not has_mcfg:
            hide_mcfg(debugger)
        debugger.run_to("runner_run")
        inject(qmp, "nic", BAD_TLP, "-c")
        debugger.run_to("pci_bars")
        inject(qmp, "switch", COMPLETION_TIMEOUT)
        inject(qmp, "far", COMPLETION_TIMEOUT)
        debugger.resume()
        yield SimpleNamespace(
            report=debugger.guest.wait_for_report(), text=debugger.guest.text,
            route=ROUTES[request.param], at=addresses(qmp),
            qemu=query_pci(qmp))


def lines(troubled, test, start):
    return [note for note in troubled.report.result(test).notes
            if note.startswith(start)]


def test_an_error_on_the_path_fails_the_test_that_it_came_in(troubled):
    at, route = troubled.at, troubled.route
    if not route:
        assert f"WARN {at['switch']} unwatched:" in troubled.text
        assert troubled.report.names(Outcome.FAIL) == ["pci.expect"]
        return
    has_aer = route != "ports"
    assert (f"watching {at['switch']} for errors through {route}, "
            f"{'with' if has_aer else 'without'} AER") in troubled.text
    assert troubled.report.names(Outcome.FAIL) == ["pci.bars", "pci.expect"]
    assert lines(troubled, "pci.bars", "FAIL") == [
        f"FAIL during this test, {at['switch']} logged device=non-fatal"
        + " uncorrectable=completion-timeout" * has_aer]
    assert lines(troubled, "pci.bars", f"WARN {at['nic']}") == [
        f"WARN {at['nic']} errors: before this test, it logged "
        "device=correctable" + " correctable=bad-tlp" * has_aer]


def test_a_granted_function_is_watched_too(troubled):
    ivshmem = next(address for address, each in troubled.qemu.items()
                   if each["id"]["device"] == 0x1110)
    assert re.search(f"watching {ivshmem}|{ivshmem} unwatched", troubled.text)


def test_an_unmet_link_expectation_fails(troubled):
    first, last = lines(troubled, "pci.expect", "FAIL")
    assert first == (f"FAIL --expect={NIC},width=4,speed=2.5: "
                     f"{troubled.at['nic']}: expected x4, actual x1; "
                     "it can do x1")
    assert last.endswith("1 of 2 expectations are met")


def test_the_inventory_is_whole_by_any_route_and_only_warns(troubled):
    assert (", no ECAM" in troubled.text) == (troubled.route != "ECAM")
    assert sorted(read_inventory(troubled.report)) == sorted(troubled.qemu)
    assert (f"WARN {troubled.at['right']} errors: already logged: "
            "device=correctable correctable=bad-tlp"
            ) in lines(troubled, "pci.inventory", "WARN")
    assert troubled.report.result("pci.config").outcome is (
        Outcome.PASS if troubled.route else Outcome.SKIP)
