"""The build's guards, and what it packages."""

import hashlib
import os
import re
import shutil
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import pe
import run_tests
from elf import BuildError, Elf

ARCHES = ["x86_64", "aarch64"]


def run(*command, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("MAKE", "MFLAGS"))}
    return subprocess.run(
        command, cwd=cwd, env={**environment, **variables}, text=True,
        capture_output=True, timeout=600, stdin=subprocess.DEVNULL)


def make(folder, third_party, *arguments):
    result = run("make", f"THIRD_PARTY={third_party}", *arguments, cwd=folder)
    assert result.returncode == 0, result.stderr
    return result.stdout


def path_without(folder: Path, *names: str) -> str:
    """A PATH with the system's commands, except these."""
    folder.mkdir()
    for command in Path("/usr/bin").iterdir():
        if command.name not in names:
            (folder / command.name).symlink_to(command)
    return str(folder)


def test_make_names_the_package_of_a_missing_tool(root, third_party, tmp_path):
    result = run(
        "make", f"BUILD={tmp_path}", f"THIRD_PARTY={third_party}",
        f"{tmp_path}/aarch64/plumb.efi", cwd=root,
        PATH=path_without(tmp_path / "bin", "aarch64-linux-gnu-gcc"))
    assert result.returncode != 0
    assert [line for line in result.stderr.splitlines()
            if not line.startswith("make: ***")] == [
        "aarch64-linux-gnu-gcc is missing: install the Debian package "
        "gcc-aarch64-linux-gnu"]


def test_setup_installs_only_what_its_group_lacks(root, tmp_path):
    path = path_without(
        tmp_path / "bin", "apt-get", "sudo", "patch", "clang-tidy")
    for name, script in [
            ("sudo", 'exec "$@"'),
            ("apt-get", f'echo "$*" >>{tmp_path}/calls; '
                        f'ln -sf /bin/true {path}/patch')]:
        Path(path, name).write_text(f"#!/bin/sh\n{script}\n")
        Path(path, name).chmod(0o755)

    for expected in "Installing patch\n", "":
        result = run(root / "tools/build/setup", "install", "run", PATH=path)
        assert (result.returncode, result.stdout) == (0, expected)
    update, install = (tmp_path / "calls").read_text().splitlines()
    assert update.endswith(" update")
    assert install.endswith(" install -y --no-install-recommends patch")


@pytest.fixture
def tarballs(third_party, tmp_path):
    return shutil.copytree(third_party / "tarballs", tmp_path / "local")


def test_local_tarballs_need_no_apt(root, tarballs, tmp_path):
    result = run(root / "tools/build/fetch", tmp_path / "cache", tarballs,
                 PATH=path_without(tmp_path / "bin", "apt-get"))
    assert result.returncode == 0, result.stderr
    assert sorted(os.listdir(tmp_path / "cache")) == sorted(
        os.listdir(tarballs))


def test_a_tarball_with_the_wrong_hash_is_refused(root, tarballs, tmp_path):
    victim = next(tarballs.glob("lwip*"))
    victim.write_bytes(b"altered")
    result = run("make", f"BUILD={tmp_path}", f"TARBALLS={tarballs}",
                 f"THIRD_PARTY={tmp_path}/cache", cwd=root)
    assert result.returncode != 0
    assert (f"{victim.name} has SHA-256 "
            f"{hashlib.sha256(b'altered').hexdigest()}") in result.stderr
    assert not list(tmp_path.glob("cache/**/lwip*"))


def test_a_missing_tarball_is_named(root, tarballs, tmp_path):
    victim = next(tarballs.glob("gnu-efi*"))
    victim.unlink()
    result = run(root / "tools/build/fetch", tmp_path / "cache", tarballs)
    assert result.returncode != 0
    assert f"{victim.name} is not in {tarballs}" in result.stderr


def test_code_that_moves_between_the_links_is_caught(root, build, tmp_path):
    stale = tmp_path / "tables.s"
    stale.write_text(re.sub(
        r"0x\w+(?= /\* efi_main )", "0x1",
        (build / "x86_64/tables.s").read_text()))
    result = run(sys.executable, root / "tools/image/tables.py", "check",
                 "x86_64-linux-gnu-", build / "x86_64/plumb.elf", stale)
    assert result.returncode != 0
    assert "code moved" in result.stderr and "efi_main" in result.stderr


def test_a_writable_and_executable_segment_is_refused(build, arch):
    elf = Elf(build / arch / "plumb.elf")
    elf.loads[0].header["p_flags"] = 0x7
    with pytest.raises(BuildError, match="has flags 0x7"):
        pe.convert(elf)


@pytest.mark.parametrize("field, complaint", [
    (1, "not RELATIVE"), (0, "read-only")], ids=["type", "address"])
def test_a_relocation_that_start_up_cannot_apply_is_refused(
        build, arch, tmp_path, field, complaint):
    elf = Elf(build / arch / "plumb.elf")
    good = elf.relocations()[0]
    bad = list(good)
    bad[field] = elf.file["e_entry"]
    broken = tmp_path / "broken.elf"
    broken.write_bytes(elf.path.read_bytes().replace(
        struct.pack("<QI", *good), struct.pack("<QI", *bad)))
    with pytest.raises(BuildError, match=complaint):
        pe.convert(Elf(broken))


WHOLE_REBUILD = "PLUMB_WHOLE_REBUILD" in os.environ


def clone_working_tree(root, build, tmp_path):
    """Through a repository of its own, so that uncommitted work is tested."""
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    shutil.copytree(root, origin, ignore=lambda folder, names: [
        name for name in names
        if name == ".git" or Path(folder, name) in (root / "build", build)])
    for command in (["init"], ["add", "."], ["commit", "-m", "All"],
                    ["clone", origin.as_uri(), clone]):
        result = run("git", "-c", "user.name=A", "-c", "user.email=a@invalid",
                     *command, cwd=origin, GIT_CONFIG_GLOBAL=os.devnull)
        assert result.returncode == 0, result.stderr
    return clone


def test_a_clone_elsewhere_builds_and_packages_the_same(
        root, build, third_party, tmp_path):
    copy = clone_working_tree(root, build, tmp_path)
    (tmp_path / "cache").symlink_to(third_party)

    def make_copy(*arguments):
        return make(copy, tmp_path / "cache", "BUILD=out", *arguments)

    # `make soak` has the clone compile everything, and not just mm/.
    for variant in () if WHOLE_REBUILD else (*ARCHES, "host/plain"):
        make_copy(f"out/{variant}/flags")
        shutil.copytree(
            build / variant / "obj", copy / "out" / variant / "obj",
            copy_function=shutil.copy,
            ignore=shutil.ignore_patterns("mm", "*.d"))
    make_copy("dist")
    archive, = copy.glob("out/plumb-*.tar.gz")
    # From this tree's build, at another time and in another zone.
    twin = tmp_path / "twin.tar.gz"
    make(root, third_party, f"BUILD={build}", f"DIST={tmp_path}/twin",
         f"ARCHIVE={twin}", "TZ=EAST-13", "--assume-old=all", twin)
    assert run("cmp", archive, twin).returncode == 0
    with tarfile.open(archive) as tar:
        assert {(each.uid, each.mtime) for each in tar} == {
            (0, int(os.environ.get("SOURCE_DATE_EPOCH", 946684800)))}
        tar.extractall(tmp_path / "unpacked")
    unpacked, = (tmp_path / "unpacked").iterdir()
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=unpacked).returncode == 0
    for name in ["host/plumb-inspect", "host/mlx5-model.so", *(
            f"{arch}/plumb.{kind}" for arch in ARCHES
            for kind in ("efi", "elf"))]:
        packaged = unpacked / name.removeprefix("host/")
        assert run("cmp", packaged, build / name).returncode == 0, name

    listed = set((unpacked / "SHA256SUMS").read_text().split())
    assert listed >= {
        "plumb-usb.img", "plumb.iso", "x86_64/plumb.man", "aarch64/plumb.man",
        "samples/plumb.cfg", "samples/startup.nsh", "docs/running.md",
        "docs/internals/design.md", "CHANGELOG.md", "THIRD-PARTY-NOTICES"}

    assert make_copy() == "", "a second make rebuilt something"

    make_copy("install", f"DESTDIR={tmp_path}/dest", "PREFIX=/opt/p")
    shutil.rmtree(copy)
    installed = tmp_path / "dest/opt/p/bin/plumb"
    version = unpacked.name.removeprefix("plumb-")
    for command in root / "tools/plumb", unpacked / "plumb", installed:
        assert run(command, "--version").stdout == f"plumb {version}\n"
    result = run(installed, "run", "--arch=aarch64", "--", "--run=wc.blocks",
                 cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert version in result.stdout
    assert "(pass=1 fail=0 skip=0)" in result.stdout

    result = run("samples/ci.sh", tmp_path / "ci", "--run=wc.blocks",
                 cwd=unpacked, PATH=path_without(tmp_path / "bin", "plumb"))
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("(pass=1 fail=0 skip=0)") == len(ARCHES)
    assert {each.name for each in (tmp_path / "ci").iterdir()} == {
        f"{arch}.{kind}" for arch in ARCHES for kind in ("log", "xml", "html")}


@pytest.mark.parametrize("output, status, counts", [
    ("1..2\nok 1 - a\nok 2 - b\n# ok - all\n1..1\nok 1 - c\n", 0, (3, 0, 0)),
    ("1..2\nok 1 - a\nnot ok 2 - b\n# not ok - all\n", 1, (1, 1, 0)),
    ("1..2\nok 1 - a\nnot ok 2 # SKIP b\n", 0, (1, 0, 1)),
    ("1..3\nok 1 - a\n", 0, (1, 2, 0)),
    ("1..1\nok 1 - a\nLeakSanitizer: detected leaks\n", 23, (1, 1, 0)),
    ("1..1\nok 1 - a\n", None, (1, 1, 0)),
    ("", 0, (0, 1, 0)),
], ids=["groups", "failure", "skip", "early-exit", "leak", "hang", "silent"])
def test_cmocka_cases_are_counted(output, status, counts):
    assert run_tests.count_cmocka(output, status) == run_tests.Tally(*counts)


def test_pytest_cases_are_counted(tmp_path):
    report = tmp_path / "report.xml"
    assert run_tests.count_junit(report, 4) == run_tests.Tally(0, 1, 0)
    (tmp_path / "test_sample.py").write_text(
        "import pytest\n"
        "def test_pass(): pass\n"
        "def test_fail(): assert False\n"
        "def test_error(no_such_fixture): pass\n"
        "def test_skip(): pytest.skip('reason')\n")
    status = run(sys.executable, "-m", "pytest", f"--junitxml={report}",
                 cwd=tmp_path).returncode
    assert run_tests.count_junit(report, status) == run_tests.Tally(1, 2, 1)
