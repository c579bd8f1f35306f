"""The device tests catch bugs that are planted in the image."""

import pytest

from tests.mutants.mutant import CATALOGUE
from tests.mutants.stages import stage_named
from tests.mutants.tree import Tree

# The bugs in a row share a build, as each shows in a test that the rest spare.
# `make mutants` tries each on both architectures.
BUILDS = {
    "x86_64": {"mlx5.page-mapped-uncached": "mlx5",
               "iommu.pages-not-invalidated": "iommu"},
    "aarch64": {"types.arm-one-cpu-does-not-combine": "mlx5",
                "mlx5.protection-domain-leaked": "mlx5",
                "iommu.context-not-invalidated": "iommu"},
}


@pytest.fixture(scope="module")
def tree(root, build, third_party, tmp_path_factory):
    return Tree(root, build, third_party, tmp_path_factory.mktemp("tree"))


def test_each_bug_is_caught_for_the_right_reason(tree, arch):
    bugs = BUILDS[arch]
    stages = {CATALOGUE[name]: stage_named(f"{arch}/{device}")
              for name, device in bugs.items()}
    with tree.planted(*(each.edit for each in stages)):
        for mutant, stage in stages.items():
            findings = stage.run(tree, stage.build(tree), [mutant.test])
            assert mutant.objection(findings) is None, mutant.name
