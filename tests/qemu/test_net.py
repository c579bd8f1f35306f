"""The network on each driver, with real receivers on loopback."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from plumblib.log import ktap
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.bench_net import PEER_OPTION, PEER_SERVICES
from plumblib.vm.machine import (GUEST_ADDRESS, SERVICE_ADDRESS, Nic,
                                 option_value)
from support.receivers import (Listener, PostHandler, RestartingListener,
                               receiver)

SMALL = {"cpu_count": 1, "memory_mib": 512, "window": None, "nvme": False}
TCP = f"--report=tcp://{SERVICE_ADDRESS}:5140"
HTTP = f"--report=http://{SERVICE_ADDRESS}/logs?lab=3"
SYSLOG = "--report=syslog://10.0.2.2"
NOBODY = "tcp://10.0.2.99:5140"
NET_TESTS = {"net.echo", "net.transmit"}
UP = f"# net: up: address {GUEST_ADDRESS}/24 by DHCP"
GREETING = re.compile(
    r"# PLUMB STREAM machine=(\S+) run=([0-9a-f]{16}) offset=0\n(.*)", re.S)

FIRST, SECOND, INTEL, LONELY = (f"52:54:00:00:00:0{n}" for n in range(1, 5))
NO_DHCP = ("ipv4=off", "ipv6=on")


def streamed(data):
    machine, run, log = GREETING.fullmatch(data.decode()).groups()
    return SimpleNamespace(mac=machine.replace("-", ":"), run=run, log=log)


def log_in(text):
    return re.search(r"^# Plumb .*?^# PLUMB END .*?\n", text, re.M | re.S)[0]


def passed(report):
    assert report.verdict is Verdict.PASSED
    return set(report.names(Outcome.PASS))


# Each of these streams its log. They follow one another on the same NICs.
STREAMING = {
    "all": f"--net=dhcp {HTTP} {SYSLOG} --run=net.*,mm.layout*",
    "again": "--net=dhcp --run=net.*",
    "by-mac": f"--net=10.0.2.77/24,10.0.2.2 --nic={SECOND} --run=net.*",
    "typo": "--net=dhcp --nic=00:11.0 --takeover --rnu=net.*",
    "intel": "--net=dhcp --nic=8086:10d3 --run=net.*",
}
REFUSED = {
    "--nic=52:54:00:99:99:99": "firmware knows no NIC with that address",
    "--nic=1af4:1000": "3 functions match",
    "--nic=1af4:1001": "holds the log file",
    "--nic=00:10.0 --bar=00:10.0/4": "--bar=00:10.0/4 names the same function",
    "--nic=00:10": "expected a MAC address",
}
OTHERS = {
    "off": "--run=net.*,pci.bars",
    "dry": f"--net=dhcp {TCP} --dry-run --run=net.*",
    "no-dhcp": f"--net=dhcp --nic={LONELY} --net-wait=0.3 {TCP} --run=net.*",
    **{nic: f"--net=dhcp {TCP} {nic}" for nic in REFUSED},
}


@pytest.fixture(scope="module")
def shell(arch, open_lab):
    # Firmware has a driver for the e1000e only on x86.
    streaming = [name for name in STREAMING
                 if name != "intel" or arch == "x86_64"]
    commands = {
        **{name: f"plumb.efi {STREAMING[name]} {TCP} {PEER_OPTION} "
           f"--out={name}.log" for name in streaming},
        **{name: f"plumb.efi {each}" for name, each in OTHERS.items()},
        "connect": "connect -r",
        "beside-stack": "plumb.efi --net=dhcp --run=net.transmit",
        "configure": "ifconfig -s eth0 static 10.0.2.15 255.0.0.0 10.0.2.2",
        "ping": "ping -n 1 -s 10.0.2.15 10.0.2.2"}
    script = [line for number, command in enumerate(commands.values())
              for line in (f"echo BEGIN {number}", command)]
    with (open_lab(arch) as lab, receiver(Listener) as listener,
          receiver(PostHandler) as web):
        services = (*PEER_SERVICES, (5140, listener.relay), (80, web.relay))
        capture = lab.folder / "frames.pcap"
        disk = lab.make_disk()
        # With a boot order, firmware starts no NIC until it is asked to.
        guest = lab.boot_shell(disk, script, **SMALL, nics=(
            Nic(mac=FIRST, services=services, capture=capture,
                device_options=("addr=10",)),
            Nic(mac=SECOND, services=services, device_options=("addr=11",)),
            Nic("e1000e", INTEL, services=services,
                device_options=("addr=12",)),
            Nic(mac=LONELY, network_options=NO_DHCP,
                device_options=("addr=13",))),
            extra_arguments=("-global", "virtio-blk-pci.bootindex=0"))
        guest.wait_for_exit()
        texts = re.split(r"^BEGIN \d+\n", guest.text, flags=re.M)[1:]
        streams = listener.wait_for(len(streaming))
        yield SimpleNamespace(
            disk=disk, capture=capture, posts=web.received,
            texts=dict(zip(commands, texts, strict=True)),
            streams=dict(zip(streaming, map(streamed, streams), strict=True)))


def test_each_stream_equals_the_saved_log(shell):
    for name, stream in shell.streams.items():
        assert stream.log == shell.disk.read(f"{name}.log").decode(), name
        assert stream.log.splitlines()[-1].startswith("# PLUMB END"), name
    assert len({each.run for each in shell.streams.values()}) == len(
        shell.streams)


def test_firmwares_driver_passes_on_the_nic_that_was_chosen(shell):
    macs = {"all": FIRST, "again": FIRST, "by-mac": SECOND, "intel": INTEL}
    for name in macs.keys() & shell.streams.keys():
        stream = shell.streams[name]
        assert stream.mac == macs[name]
        assert f"# net: driver snp, MAC {macs[name]}," in stream.log
        assert passed(ktap.parse(stream.log.encode())) >= NET_TESTS
    assert UP in shell.streams["all"].log
    assert "10.0.2.77/24, gateway 10.0.2.2" in shell.streams["by-mac"].log


def test_a_usage_error_reaches_the_collector(shell):
    stream = shell.streams["typo"]
    assert stream.mac == SECOND and "did you mean --run?" in stream.log
    assert ktap.parse(stream.log.encode()).verdict is Verdict.USAGE


def test_the_finished_log_is_posted(shell):
    [(path, headers, body)] = shell.posts
    assert (path, body) == ("/logs?lab=3", shell.disk.read("all.log"))
    assert headers["Plumb-Run"] == shell.streams["all"].run


def test_tshark_reads_each_line_from_the_syslog_packets(shell):
    fields = ("udp.checksum.status", "syslog.facility", "syslog.level",
              "syslog.version", "syslog.hostname", "syslog.appname",
              "syslog.procid", "syslog.msgid")
    decoded = subprocess.run(
        ["tshark", "-n", "-r", shell.capture, "-o", "udp.check_checksum:TRUE",
         "-Y", "syslog && !icmp", "-T", "fields",
         *(f"-e{each}" for each in fields)],
        capture_output=True, text=True, check=True, timeout=120).stdout
    stream = shell.streams["all"]
    assert [each.split("\t") for each in decoded.splitlines()] == [
        ["1", "1", "6", "1", FIRST.replace(":", "-"), "plumb", stream.run,
         f'- [meta sequenceId="{number}"] {line}']
        for number, line in enumerate(stream.log.splitlines(), 1)]


@pytest.mark.parametrize("option", REFUSED)
def test_a_nic_that_is_refused_is_a_usage_error_and_stays_off(shell, option):
    text = shell.texts[option]
    assert REFUSED[option] in text and "verdict=usage" in text
    assert "# net:" not in text


@pytest.mark.parametrize("name, note, reason", [
    ("off", "", "the network is off"),
    ("dry", "net: would take the NIC at 0000:00:10.0", "this is a dry run")])
def test_without_a_network_the_run_goes_on(shell, name, note, reason):
    report = ktap.parse(shell.texts[name].encode())
    assert note in shell.texts[name] and not passed(report) & NET_TESTS
    assert reason in report.result("net.transmit").reason


def check_outage(text, cause):
    assert ktap.parse(text.encode()).names(Outcome.FAIL) == ["net.transmit"]
    assert f"that --net asks for: {cause}" in text
    assert f"5140: not delivered: {cause}" in text


def test_a_network_that_never_comes_up_is_no_pass(shell):
    check_outage(shell.texts["no-dhcp"], "no DHCP server has answered")


def test_firmware_gets_its_nic_back(shell):
    assert UP in shell.texts["beside-stack"]
    assert "1 packets transmitted, 1 received" in shell.texts["ping"]


IOMMUS = {"x86_64": {"extra_arguments": ("-device", "intel-iommu")},
          "aarch64": {"board_options": ("iommu=smmuv3",)}}
NATIVE = {"virtio-net": "virtio-net-pci", "e1000e": "e1000e"}


@pytest.mark.parametrize("driver", NATIVE)
def test_a_native_driver_outlasts_formats_and_a_collectors_restart(
        lab, driver):
    with receiver(RestartingListener) as listener:
        nic = Nic(NATIVE[driver],
                  services=(*PEER_SERVICES, (5140, listener.relay)))
        guest = lab.run_to_end(
            "--takeover", "--net=dhcp", TCP, PEER_OPTION, "--repeat=2",
            "--run=net.*,mm.layout*", nics=(nic,), **SMALL, **IOMMUS[lab.arch])
        cut, whole = map(streamed, listener.wait_for(2))
    assert passed(guest.report) >= NET_TESTS | {"net.echo.round2"}
    assert f"# net: driver {driver}," in whole.log and UP in whole.log
    assert whole.log == log_in(guest.text)
    assert cut.run == whole.run and whole.log.startswith(cut.log)


@pytest.mark.parametrize("model, mode", [
    ("virtio-net-pci", []), ("virtio-net-pci", ["--takeover"]),
    ("e1000e", ["--takeover"])], ids=["snp", *NATIVE])
def test_no_link_is_named_and_is_no_pass(open_lab, model, mode):
    with open_lab("aarch64") as lab:
        guest = lab.boot(
            *mode, "--net=dhcp", "--net-wait=0.2", TCP, "--run=net.*",
            "--finish=poweroff", nics=(Nic(model),), extra_arguments=("-S",),
            **SMALL)
        guest.qmp.execute("set_link", name="net0", up=False)
        guest.qmp.execute("cont")
        guest.wait_for_exit()
        assert "down after 200 ms: the NIC has no link" in guest.text
        check_outage(guest.text, "the NIC has no link")


def test_an_absent_collector_is_noted_and_fails_nothing(open_lab):
    nic = Nic(device_options=("disable-legacy=on", "iommu_platform=on"))
    with open_lab("aarch64") as lab:
        guest = lab.run_to_end(
            "--takeover", "--net=10.0.2.15/24", "--net-wait=0.3",
            f"--report={NOBODY}", "--run=net.transmit", nics=(nic,), **SMALL,
            **IOMMUS["aarch64"])
        assert passed(guest.report) == {"net.transmit"}
        assert f"{NOBODY}: not delivered: it does not answer" in guest.text


def test_a_network_boot_with_no_disk_delivers_its_results(lab):
    folder = lab.folder / "tftp" / "plumb"
    folder.mkdir(parents=True)
    shutil.copy(lab.image, folder)
    # One architecture keeps firmware's driver, and the other takes over.
    mode = "takeover" if lab.arch == "aarch64" else ""
    (folder / "plumb.cfg").write_text("\n".join(
        ["net=dhcp", TCP, "run=net.transmit", "finish=poweroff", mode]))
    with receiver(Listener) as listener:
        booting = Nic(
            mac=SECOND, services=((5140, listener.relay),),
            network_options=(f"tftp={option_value(folder.parent)}",
                             "bootfile=plumb/plumb.efi"),
            device_options=("bootindex=0",))
        guest = lab.boot_network(nics=(Nic(mac=FIRST), booting), **SMALL)
        guest.wait_for_exit()
        [stream] = map(streamed, listener.wait_for(1))
    assert passed(ktap.parse(stream.log.encode())) == {"net.transmit"}
    assert stream.mac == SECOND and stream.log == log_in(guest.text)
