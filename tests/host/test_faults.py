"""The catalogue of machine faults has its form, and its judge is strict."""

from dataclasses import replace

import pytest

from plumblib.log.ktap import parse
from plumblib.vm.machine import ARCHES
from tests.faults.__main__ import judge, score
from tests.faults.fault import (CATALOGUE, Fault, FaultError, Finding, Grade,
                                read_subject)
from tests.faults.machines import GRANTS, Boot
from tests.faults.plant import SITES, TRAPPED_BAR, Site, edited, plant

SAMPLE = Fault("own.sample", "", "x86_64", "cpus", Grade.FAILURE, {})
CONTROL = "# RUN a\n# WARN mmu present: usual\nok 1 a\nok 2 b # XFAIL usual\n"


def report(lines):
    return parse(f"KTAP version 1\n1..2\n{lines}".encode())


def test_the_catalogue_is_large_and_a_third_is_blind():
    assert len(CATALOGUE) >= 80
    assert 3 * sum(each.blind for each in CATALOGUE) >= len(CATALOGUE)
    assert len({each.name for each in CATALOGUE}) == len(CATALOGUE)
    assert len({each.what for each in CATALOGUE}) == len(CATALOGUE)


def test_each_fault_has_a_machine_and_a_switch_and_each_site_a_use():
    for fault in CATALOGUE:
        assert fault.arch in ARCHES and fault.machine in GRANTS, fault.name
        assert fault.edits and all(code.startswith("if (FAULT(") for code
                                   in fault.edits.values()), fault.name
    used = [SITES[site] for each in CATALOGUE for site in each.edits]
    used += [site for site, _ in TRAPPED_BAR]
    assert [name for name, site in SITES.items() if site not in used] == []


def test_a_mistyped_key_is_an_error(tmp_path):
    file = tmp_path / "own.toml"
    file.write_text('[one]\ngrade = "failure"\nedit.a = ""\nbilnd = true\n')
    with pytest.raises(FaultError, match=r"own.toml: \[one\].*bilnd"):
        list(read_subject(file))


@pytest.mark.parametrize("grade, lines, expected", [
    (Grade.FAILURE, "# FAIL x.c:7: first\n# FAIL second\nnot ok 1 a\n",
     Finding(Grade.FAILURE, "a", "first")),
    (Grade.WARNING, "# RUN a\n# WARN mmu level: new\n",
     Finding(Grade.WARNING, "a", "new")),
    (Grade.FAILURE, "# RUN a\n# WARN mmu level: new\nok 1 a\n", None),
    (Grade.WARNING, "# RUN a\n# WARN mmu present: reworded\nok 1 a\n", None),
    (Grade.WARNING, "# RUN a\n# WARN clock drift: new\nok 1 a\n", None),
    (Grade.FAILURE, "ok 1 a\nnot ok 2 b\n", None),
    (Grade.FAILURE, "ok 1 a # SKIP why\n", None),
    (Grade.FAILURE, "# FAIL none of the chosen tests could run: why\n"
     "not ok 1 a\n", None),
    (Grade.FAILURE, "# RUN a\n", None),
    (Grade.FAILURE, "", None)])
def test_only_a_new_sign_of_the_right_grade_is_a_find(grade, lines, expected):
    fault = replace(SAMPLE, grade=grade)
    assert fault.finding(report(lines), report(CONTROL)) == expected


def test_a_fault_may_require_the_words_that_find_it():
    failed = report("# RUN a\n# FAIL why\n# combining=no: why\nnot ok 1 a\n")
    for says, found in ("combining=no", True), ("combining=unknown", False):
        fault = replace(SAMPLE, says=says)
        assert bool(fault.finding(failed, report(CONTROL))) == found


def test_a_failure_is_no_find_unless_the_fault_acted():
    boot = Boot(report("not ok 1 a\n"), False, "why")
    assert judge(SAMPLE, boot, report(CONTROL)) == "nothing provoked it (why)"


@pytest.mark.parametrize("missed, status", [(5, 0), (6, 1)])
def test_the_score_must_reach_95_percent(missed, status, capsys):
    faults = [replace(SAMPLE, name=str(n), blind=n < 40) for n in range(100)]
    assert score(faults, faults[:missed]) == status
    summary, *misses = capsys.readouterr().out.splitlines()
    assert f"{40 - missed} of the 40" in summary and len(misses) == missed


def test_sites_are_found_in_the_original_and_a_lost_one_is_named():
    late, early = Site("f.c", ["b", "a"]), Site("f.c", ["b"])
    text = edited("a b a", [(late, "1"), (early, "a"), (late, "2")])
    assert text.split()[2:] == ["a", "a", "b", "1", "2", "a"]
    with pytest.raises(FaultError, match="f.c no longer has 'a'"):
        edited("a b", [(late, "")])


def test_planting_again_touches_only_what_changed(tmp_path):
    tree, originals = tmp_path / "tree", tmp_path / "originals"
    kept, changed = (tree / SITES[each].file
                     for each in ("ivshmem-bar", "x86-invlpg"))
    for path, site in (kept, "ivshmem-bar"), (changed, "x86-invlpg"):
        path.parent.mkdir(parents=True)
        path.write_text(" ".join(SITES[site].texts))
    original = changed.read_text()
    plant([replace(SAMPLE, edits={"x86-invlpg": "FAULT(1)"})], tree, originals)
    assert 'FAULT("own.sample", 1)' in changed.read_text()
    written = kept.stat().st_mtime_ns
    plant([], tree, originals)
    assert changed.read_text() == original
    assert kept.stat().st_mtime_ns == written
