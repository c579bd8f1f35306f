"""plumb folded, flame and symbolize, on made-up logs."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from elf import Elf
from plumblib.errors import UsageError
from plumblib.log import folded, logfile

SVG = "{http://www.w3.org/2000/svg}"
BANNER = "# Plumb 0.1.0 {} build-id={} base=0x1000\n"
PROFILED = BANNER.format("x86_64", "ab" * 20) + """\
KTAP version 1
1..2
# RUN mm.a.4k
# FOLDED main;slow 70
# FOLDED main;call;inner_[u] 20
# FAULTED main;probe 3
ok 1 mm.a.4k
# RUN mm.ab
# FOLDED main;slow 5
# FOLDED [cut];a<b>&c 5
ok 2 mm.ab
# PLUMB END verdict=pass pass=2 fail=0 skip=0
"""
ALL = "[cut];a<b>&c 5\nmain;call;inner_[u] 20\nmain;slow 75\n"

# Each statement is one byte of code, so each address has its own line.
SOURCE = """\
static inline __attribute__((always_inline)) void inlined(void) {
    __asm__ volatile("first: .byte 0");
}
void outer(void) {
    inlined();
    __asm__ volatile("second: .byte 0");
    __asm__ volatile("third: .byte 0, 0");
}
"""


@pytest.fixture
def plumb(root, tmp_path):
    def run(command, log, *arguments):
        path = tmp_path / "log"
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return subprocess.run(
            [sys.executable, root / "tools/plumb", command, path, *arguments],
            capture_output=True, text=True, timeout=60)
    return run


def serial(log):
    return ("\x1b[2J\x1b[01;01HBdsDxe: \xff\r\nShell> "
            + log.replace("\n", "\r\r\n").replace("# F", "\x1b[0m# F"))


@pytest.mark.parametrize("log", [
    PROFILED.encode(), serial(PROFILED).encode("latin-1"),
    PROFILED.replace("\n", "\r\n").encode("utf-16"),
    PROFILED.encode("utf-16-le")[:-3], PROFILED.encode("utf-16")[3:],
    PROFILED[PROFILED.index("# FOLDED"):].encode("utf-8-sig"),
], ids=["file", "serial", "shell", "no-mark", "odd-start", "no-start"])
def test_each_kind_of_capture_gives_the_same_stacks(plumb, log):
    result = plumb("folded", log)
    assert (result.returncode, result.stdout) == (0, ALL)


@pytest.mark.parametrize("arguments, expected", [
    (["--test=mm.a"], "main;call;inner_[u] 20\nmain;slow 79\n"),
    (["--test=*b", "--run=1"], "[cut];a<b>&c 5\nmain;slow 5\n"),
    (["--run=2"], "main;slow 9\n"),
    (["--faults"], "main;probe 3\n"),
])
def test_tests_runs_and_faults_can_be_chosen(plumb, arguments, expected):
    second = PROFILED[:PROFILED.index("# FOLDED")] + "# FOLDED main;slow 9\n"
    assert plumb("folded", PROFILED + second, *arguments).stdout == expected


def test_a_log_cut_anywhere_gives_no_wrong_count(tmp_path):
    totals = set()
    for length in range(len(PROFILED)):
        (tmp_path / "log").write_text(PROFILED[:length])
        lines = logfile.read_lines(str(tmp_path / "log"))
        try:
            totals.add(folded.gather(
                lines, faults=False, pattern="*", run=None).total())
        except UsageError:
            totals.add(0)
    assert totals == {0, 70, 90, 95, 100}


@pytest.mark.parametrize("command", ["folded", "flame"])
@pytest.mark.parametrize("log, arguments, message", [
    ("ok 1 a\n# FOLDED a 0\n", [], "no samples; .* --profile"),
    (PROFILED, ["--test=wc"], "for mm.a.4k in run 1, mm.ab in run 1"),
    (PROFILED, ["--", "--run=1"], "unrecognized"),
], ids=["empty", "test", "argument"])
def test_a_mistake_is_a_usage_error(plumb, command, log, arguments, message):
    result = plumb(command, log, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(message, result.stderr)


def test_a_missing_log_is_named(tmp_path):
    with pytest.raises(UsageError, match="absent: No such file"):
        next(logfile.read_lines(str(tmp_path / "absent")))


@pytest.fixture
def boxes(plumb):
    svg = ElementTree.fromstring(plumb("flame", PROFILED).stdout)
    return {group.findtext(f"{SVG}title").split(":")[0]: {
        **group.find(f"{SVG}rect").attrib, **group.attrib,
        "title": group.findtext(f"{SVG}title"),
        "label": group.findtext(f"{SVG}text")}
        for group in svg.iter(f"{SVG}g")}


def test_a_box_is_as_wide_as_its_share_and_stands_on_its_caller(boxes):
    def extent(name):
        whole = float(boxes["[all]"]["width"])
        left = float(boxes[name]["x"]) - float(boxes["[all]"]["x"])
        return (round(100 * left / whole),
                round(100 * float(boxes[name]["width"]) / whole))

    assert {name: extent(name) for name in boxes} == {
        "[all]": (0, 100), "[cut]": (0, 5), "a<b>&c": (0, 5), "main": (5, 95),
        "call": (5, 20), "inner_[u]": (5, 20), "slow": (25, 75)}
    heights = [float(boxes[name]["y"])
               for name in ("inner_[u]", "call", "main", "[all]")]
    assert heights == sorted(set(heights))
    assert boxes["slow"]["title"] == "slow: 75 samples, 75.0%"
    assert boxes["slow"]["label"] == "slow"


def test_only_unprivileged_frames_are_blue(boxes):
    assert [(name, box["class"]) for name, box in boxes.items()
            if box["fill"][5:] > box["fill"][1:3]] == [
                ("inner_[u]", "unprivileged")]


def test_a_label_never_leaves_its_box(plumb):
    log = f"# FOLDED {'w' * 90} 10\n# FOLDED narrow 1\n# FOLDED z 89\n"
    svg = ElementTree.fromstring(plumb("flame", log).stdout)
    assert {each.text for each in svg.iterfind(f"{SVG}g/{SVG}text")} == {
        "[all]", "w" * 13 + "..", "z"}


def test_a_tower_too_thin_to_see_takes_no_room(plumb):
    heights = {ElementTree.fromstring(plumb("flame", log).stdout).get("height")
               for log in ("# FOLDED a 9\n",
                           "# FOLDED a 9999\n# FOLDED a;b;c 1\n")}
    assert len(heights) == 1


@pytest.fixture(scope="module")
def elf(arch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images") / arch
    folder.mkdir()
    (folder / "a.c").write_text(SOURCE.replace(
        ".byte 0", ".byte 0" if arch == "x86_64" else ".inst 0"))
    subprocess.run(
        [f"{arch}-linux-gnu-gcc", "-g", "-O1", "-nostdlib", "-static",
         f"-fdebug-prefix-map={folder}=.", "-Wl,--build-id,-e,outer", "a.c",
         "-o", "plumb.elf"], cwd=folder, check=True, timeout=60)
    return Elf(folder / "plumb.elf")


def crash(elf, build_id=None):
    second = next(
        each.address for each in elf.symbols() if each.name == "second")
    frame = f"0x{second:08x} outer+0x1"
    return BANNER.format(
        elf.path.parent.name, build_id or elf.build_id().hex()) + f"""\
# backtrace:
#   [0] {frame}
#   [1] {frame}
#   -- exception --
#   [2] {frame}
#   [3] outside the image's code, at 0x0
#   [?] {frame}
# backtrace of the callers:
#   [0] {frame}
"""


def test_only_a_return_address_is_looked_up_one_byte_back(plumb, elf):
    result = plumb("symbolize", serial(crash(elf)).encode("utf-16"),
                   f"--images={elf.path.parent.parent}")
    assert result.returncode == 0, result.stderr
    exact, call = ["a.c:6"], ["a.c:2 in inlined, inlined", "a.c:5"]
    assert [re.findall(r"^# +at (.*)", each, re.MULTILINE)
            for each in re.split(r"\[[\d?]\]", result.stdout)[1:]] == [
                exact, call, exact, [], call, call]
    assert re.sub(r"# +at .*\n", "", result.stdout).endswith(crash(elf))


def test_a_run_of_another_build_is_refused_and_left_alone(plumb, elf):
    foreign = crash(elf, "12" * 20)
    result = plumb("symbolize", foreign + crash(elf), f"--elf={elf.path}")
    assert result.returncode == 2
    assert f"{elf.build_id().hex()}, and the log's is 1212" in result.stderr
    assert result.stdout.startswith(foreign) and "a.c:6" in result.stdout


@pytest.mark.parametrize("first_line, option, message", [
    (1, "--elf={elf}", "its build is unknown"),
    (0, "--images={elf}.d", "does not exist: name the file with --elf"),
    (0, "--elf={elf.parent}/a.c", "readelf"),
], ids=["no-banner", "no-elf", "not-elf"])
def test_nothing_is_guessed_without_the_right_elf(
        plumb, elf, first_line, option, message):
    log = "".join(crash(elf).splitlines(keepends=True)[first_line:])
    result = plumb("symbolize", log, option.format(elf=elf.path))
    assert (result.returncode, result.stdout) == (2, log)
    assert message in result.stderr
