"""What the manual shows is what the image does."""

import re

from plumblib.log.ktap import Outcome, Verdict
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
