"""The boot media, Secure Boot, and what the shell makes of the samples."""

import re
import subprocess
from pathlib import Path

import pytest

from plumblib.cli import main
from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import option_value

# Debian's firmware with Secure Boot on, which trusts only a published test
# key, and that key with its documented pass phrase.
SECURE_FIRMWARE = {
    "x86_64": "/usr/share/OVMF/OVMF_{}_4M.snakeoil.fd",
    "aarch64": "/usr/share/AAVMF/AAVMF_{}.snakeoil.fd",
}
TEST_KEY = "/usr/share/ovmf/PkKek-1-snakeoil"
SMALL = {"cpu_count": 1, "memory_mib": 512, "nvme": False, "window": None}


@pytest.fixture(scope="module")
def media(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    (folder / "short.cfg").write_text("run=pci.bars\nfinish=poweroff\n")
    subprocess.run(
        ["openssl", "pkey", "-in", f"{TEST_KEY}.key", "-passin",
         "pass:snakeoil", "-out", folder / "key"], check=True, timeout=60)
    common = ["media", f"--images={build}", f"--config={folder}/short.cfg"]
    assert main([*common, f"{folder}/plain"]) == 0
    assert main([*common, f"--key={folder}/key", f"--cert={TEST_KEY}.pem",
                 f"{folder}/signed"]) == 0
    return folder


def usb(*images):
    """Sticks and CD drives, as a BMC presents them, tried in this order."""
    arguments = ["-device", "qemu-xhci"]
    for index, image in enumerate(images):
        kind = ",media=cdrom" if image.suffix == ".iso" else ""
        arguments += [
            "-drive", f"if=none,id=usb{index},format=raw{kind},"
            f"file={option_value(image)}",
            "-device", f"usb-storage,drive=usb{index},bootindex={index}"]
    return arguments


def expect_short_pass(guest):
    report = guest.wait_for_report()
    assert report.verdict is Verdict.PASSED
    assert report.names(Outcome.PASS) == ["pci.bars"]


def test_the_usb_image_boots_and_keeps_the_log(lab, media):
    stick = lab.folder / "stick.img"
    stick.write_bytes((media / "plain/plumb-usb.img").read_bytes())
    guest = lab.boot_devices(usb(stick), **SMALL)
    expect_short_pass(guest)
    guest.wait_for_exit()
    assert b"# PLUMB END verdict=pass" in subprocess.check_output(
        ["mcopy", "-i", f"{stick}@@1M", "::/EFI/BOOT/plumb-0001.log", "-"],
        timeout=60)


def test_the_iso_boots_from_a_usb_drive_that_seems_writable(lab, media):
    guest = lab.boot_devices(usb(media / "plain/plumb.iso"), **SMALL)
    expect_short_pass(guest)
    assert "the volume is read-only" in guest.text


def test_secure_boot_refuses_plain_media_and_starts_signed_ones(lab, media):
    flash = tuple(Path(SECURE_FIRMWARE[lab.arch].format(part))
                  for part in ("CODE", "VARS"))
    guest = lab.boot_devices(
        usb(media / "plain/plumb.iso", media / "signed/plumb-usb.img"),
        flash=flash, **SMALL)
    guest.wait_for("failed to load .*: Access Denied")
    assert "# Plumb" not in guest.text.partition("Access Denied")[0]
    expect_short_pass(guest)


def test_the_shell_runs_the_sample_script_and_shows_help_for_every_option(
        open_lab, root):
    sample = (root / "tools/samples/startup.nsh").read_bytes()
    with open_lab("aarch64") as lab:
        disk = lab.make_disk()
        disk.write("plumb.man", lab.image.with_suffix(".man").read_bytes())
        disk.write("sample.nsh", sample)
        for name, test in ("good", "pci.bars"), ("bad", "selftest.fail"):
            disk.write(f"{name}.cfg", f"run={test}\n".encode())
        guest = lab.boot_shell(disk, [
            "cp -q good.cfg plumb.cfg", "sample.nsh",
            "cp -q bad.cfg plumb.cfg", "sample.nsh",
            "echo @@", "plumb --help", "echo @@", "plumb -?", "echo @@"],
            **SMALL)
        guest.wait_for_exit()
        runs, built_in, page, _ = guest.text.split("@@\n")
    assert re.findall(r"^Plumb (.*)\.$", runs, re.MULTILINE) == [
        "passed", "did not pass"]
    options = set(re.findall(r"^ +(--[\w-]+)", built_in, re.MULTILINE))
    assert "--takeover" in options
    assert options <= set(re.findall(r"--[\w-]+", page))
    suggested = re.findall(r"^#([\w-]+)=", (
        root / "tools/samples/plumb.cfg").read_text(), re.MULTILINE)
    assert suggested and {f"--{key}" for key in suggested} <= options
