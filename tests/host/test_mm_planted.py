"""The page-table engine's host tests catch bugs that are planted in it.

No program here races threads, so each catch is the same on every run.
"""

import subprocess

import pytest

from run_tests import fixed_addresses
from support.mutant import Mutant, MutantError

# Compiling what these programs do not link would take most of the time.
NEEDED = ("arch/clock.c", "arch/lock.c", "arch/paging.c", "arch/host/",
          "tests/host/mm_", "tests/host/test_mm_")

# The file, its text, the replacement, the program, and what that must say.
BUGS = {
    "an entry read twice": (
        "mm/lookup.c", "    return entry;",
        "return cpu_load_entry(&table[paging_index(format, level, address)]);",
        "lookup", "2 loads for 1 entries"),
    "a table freed at once": (
        "mm/update.c", "free_retired_before(space, grace_oldest_epoch());",
        "free_retired_before(space, UINT64_MAX);",
        "lookup", "heap-use-after-free"),
    "a table freed before its invalidation": (
        "mm/update.c", "    if (walked) {\n        atomic_fetch_add",
        "    if (entry_is_table(format, table.level, old))\n"
        "        table_free(space, table_child(format, table, old).entries);\n"
        "    if (walked) {\n        atomic_fetch_add",
        "change", "was freed before its invalidation"),
    "a missing invalidation": (
        "mm/update.c",
        "backend->invalidate(backend, vaddr(address), "
        "count * entry_bytes(format, table.level));",
        "(backend->publish(backend), OK);",
        "change", "was never invalidated"),
    "a make without a break": (
        "mm/update.c", "format->broken(table_read(table, i))",
        "table_read(table, i)",
        "change", "was made while an older entry may be cached"),
    "a contiguous run broken in part": (
        "mm/change.c", "length = BIT(format->run_shift[table.level]);",
        "length = 1;",
        "change", "is not whole and uniform"),
}


@pytest.fixture(scope="module")
def mutant(root, third_party, tmp_path_factory):
    sources = (str(path.relative_to(root))
               for folder in ("arch", "boot", "drivers", "tests", "tools")
               for path in (root / folder).rglob("*.c"))
    unneeded = [name for name in sources if not name.startswith(NEEDED)]
    return Mutant(root, third_party, tmp_path_factory.mktemp("mutant"),
                  without=unneeded)


def run(mutant, program):
    return subprocess.run(
        [*fixed_addresses(), mutant.build(f"host/asan/test_mm_{program}")],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        timeout=120)


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught_for_the_right_reason(mutant, bug):
    path, old, new, program, complaint = BUGS[bug]
    with mutant.planted(path, old, new):
        result = run(mutant, program)
    assert result.returncode != 0
    assert complaint in result.stdout


def test_the_copy_passes_once_the_bugs_are_taken_out(mutant):
    for program in ("lookup", "change"):
        result = run(mutant, program)
        assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("text", ["no such text", "#include"])
def test_text_that_is_gone_or_ambiguous_is_an_error(mutant, text):
    with pytest.raises(MutantError, match="not once"):
        with mutant.planted("mm/lookup.c", text, ""):
            pass
