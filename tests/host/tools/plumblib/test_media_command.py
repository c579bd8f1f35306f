"""`plumb media`, and the files that go on the media."""

import os
import re
import struct
import subprocess
import sys

import pytest

from support.disk import DEFAULT_LOADERS


def output(*command):
    return subprocess.check_output(command, timeout=60)


@pytest.fixture
def media(root, build, tmp_path):
    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, root / "tools/plumb", "media",
             f"--images={build}", *arguments], cwd=tmp_path, text=True,
            env={**os.environ, **variables}, capture_output=True,
            stdin=subprocess.DEVNULL, timeout=300)
    return run


def test_the_partition_table_describes_the_volume(media, build, tmp_path):
    assert media("my media").returncode == 0
    image = tmp_path / "my media/plumb-usb.img"
    with image.open("rb") as file:
        start, length, magic = struct.unpack("<454xII48xH", file.read(512))
    assert (magic, (start + length) * 512) == (0xaa55, image.stat().st_size)
    volume = f"{image}@@{start * 512}"
    assert f"big size: {length} sectors" in output(
        "minfo", "-i", volume, "::").decode()
    for arch, name in DEFAULT_LOADERS.items():
        assert output("mcopy", "-i", volume, f"::/{name}", "-") == (
            build / arch / "plumb.efi").read_bytes()
    config = output("mcopy", "-i", volume, "::/EFI/BOOT/plumb.cfg", "-")
    assert {line[:1] for line in config.splitlines()} == {b"#", b""}


def test_a_signed_image_verifies_with_the_manuals_key(
        media, root, arch, tmp_path):
    recipe = re.search(r"^openssl req (?:.*\\\n)*.*", (
        root / "docs/running.md").read_text(), re.MULTILINE)[0]
    subprocess.run(recipe, shell=True, cwd=tmp_path, check=True, timeout=120)
    assert media("--key=lab.key", "--cert=lab.crt", "out").returncode == 0
    assert b"verification OK" in output(
        "sbverify", "--cert", tmp_path / "lab.crt",
        tmp_path / "out" / arch / "plumb.efi")


@pytest.mark.parametrize("arguments, status, complaint", [
    ("--key=junk out", 2, "needs both --key and --cert"),
    ("--config=absent out", 2, "absent is not a file"),
    ("--images=. out", 2, "plumb.efi does not exist"),
    ("junk", 2, "junk is not a folder"),
    ("--key=junk --cert=junk --images=out out", 2, "replace the unsigned"),
    ("--key=junk --cert=junk out", 3, "sbsign exited with status 1: "),
])
def test_bad_input_is_named_and_leaves_nothing(
        media, tmp_path, arguments, status, complaint):
    (tmp_path / "junk").write_text("junk")
    result = media(*arguments.split())
    assert complaint in result.stderr and "Traceback" not in result.stderr
    assert (result.returncode, os.listdir(tmp_path)) == (status, ["junk"])


def test_a_missing_tool_names_its_package(media, tmp_path):
    result = media("out", PATH=str(tmp_path))
    assert (result.returncode, result.stderr) == (
        2, "plumb: mformat is missing: install the Debian package mtools\n")


def test_an_image_is_replaced_unless_it_holds_a_log(media, tmp_path):
    assert [media("out").returncode for _ in range(2)] == [0, 0]
    image = tmp_path / "out/plumb-usb.img"
    output("mcopy", "-i", f"{image}@@1M", __file__,
           "::/EFI/BOOT/plumb-0001.log")
    before = image.read_bytes()
    result = media("out")
    assert result.returncode == 2
    assert "holds EFI/BOOT/plumb-0001.log" in result.stderr
    assert image.read_bytes() == before
