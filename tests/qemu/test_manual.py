"""What the manual shows is what the image does."""

import random
import re

from plumblib.log.ktap import Outcome, Verdict
from plumblib.vm.machine import WINDOW_GRANT
from support.pattern import mix
from tests.mutants.tree import Tree


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", page.read_text(), re.S)[1]


def test_the_example_test_builds_and_passes(
        root, build, third_party, tmp_path, open_lab):
    tree = Tree(root, build, third_party, tmp_path)
    (tmp_path / "example.c").write_text(
        example(root / "docs/internals/writing-tests.md", "c"))
    image = tree.build("aarch64", "plumb.efi", "WITHOUT=tests/suites/%",
                       f"EXTRA_TESTS={tmp_path}/example.c")
    with open_lab("aarch64") as lab:
        report = lab.run("--run=example.*", image=image)
        assert report.verdict is Verdict.PASSED
        assert {"example.alias.4k", "example.alias.64k"} <= set(
            report.names(Outcome.PASS))


def test_the_sample_for_a_card_writes_to_no_other_grant(
        root, build, third_party, tmp_path, open_lab):
    sample = root / "tools/samples/card_test.c"
    assert sample.read_text().count("#include") == 1
    tree = Tree(root, build, third_party, tmp_path)
    image = tree.build("aarch64", "plumb.efi", f"EXTRA_TESTS={sample}")
    with open_lab("aarch64") as lab:
        before = random.randbytes(lab.window.stat().st_size)
        lab.window.write_bytes(before)
        guest = lab.run_to_end(
            "--run=card.*", WINDOW_GRANT, "--bar=1234:11e8/0:force",
            image=image, cpu_count=1, extra_arguments=("-device", "edu"))
        assert guest.report.verdict is Verdict.PASSED
        assert [each.name for each in guest.report.results] == ["card.edu"]
        assert "# BAR " not in guest.text
        assert lab.window.read_bytes() == before


def test_the_formula_is_the_one_that_windows_are_checked_with(root):
    names = {}
    exec(example(root / "docs/write-combining.md", "python"), names)
    for offset in 0, 8, 0x12340, 1 << 40:
        assert names["mix"](offset) == mix(offset)


def test_each_test_that_the_manual_names_exists(root):
    documented = set(re.findall(
        r"`((?:firmware|iommu|mm|order|pci|profile|smp|unwind|wc|selftest"
        r"|bench)\.[a-z0-9.-]+)`",
        (root / "docs/tests.md").read_text()))
    declared = {name for file in root.glob("tests/suites/**/*.c") for name in
                re.findall(r'^\w*TEST\((?:\w+, )?"(.*?)"', file.read_text(),
                           re.M)}
    assert documented and documented <= declared
