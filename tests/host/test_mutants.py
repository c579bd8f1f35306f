"""The catalogue of planted bugs is current, and its runner is hard to fool."""

import sys
from dataclasses import replace

import pytest

from plumblib.log.ktap import Outcome
from tests.mutants import __main__ as runner
from tests.mutants.mutant import CATALOGUE
from tests.mutants.stages import Finding, cmocka_findings
from tests.mutants.tree import Edit, MutantError

ENGINE_BUGS = [
    "tables.entry-read-twice", "tables.table-freed-at-once",
    "tables.run-broken-in-part", "tlb.no-invalidation",
    "tlb.make-without-break", "tlb.table-freed-before-invalidation"]
SAMPLE = CATALOGUE["uart.probe-leaves-scratch-changed"]


@pytest.fixture
def run(build, third_party, monkeypatch, capsys):
    def run(*globs):
        monkeypatch.setattr(sys, "argv", [
            "mutants", f"--build={build}", f"--third-party={third_party}",
            *globs])
        return runner.main(), capsys.readouterr().out
    return run


def test_each_bug_applies_once_and_names_a_test_that_exists(root):
    for mutant in CATALOGUE.values():
        source = (root / mutant.edit.file).read_text()
        assert mutant.edit.applied_to(source) != source, mutant.name
        assert mutant.stages and mutant.says, mutant.name
        for stage in mutant.stages:
            assert stage.has(root, mutant.test), mutant.name


def test_bugs_in_the_page_table_engine_are_caught(run):
    status, output = run(*ENGINE_BUGS)
    assert status == 0, output
    assert output.splitlines()[-1].startswith("6 caught, 0 missed")


def test_a_harmless_edit_and_a_broken_build_are_missed(run, monkeypatch):
    for name, new in ("harmless", SAMPLE.edit.old + ";"), ("broken", "?"):
        monkeypatch.setitem(CATALOGUE, f"own.{name}", replace(
            SAMPLE, name=f"own.{name}", edit=replace(SAMPLE.edit, new=new)))
    status, output = run("own.*")
    assert status == 1
    assert "did not fail" in output and "does not build" in output
    assert output.splitlines()[-1].startswith("0 caught, 2 missed")


def test_a_glob_that_matches_nothing_is_a_usage_error(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("tlb.*", "tbl.*")
    assert "no mutant matches 'tbl.*'" in capsys.readouterr().err


@pytest.mark.parametrize("findings, objection", [
    ([("mine", Outcome.PASS, ""), ("mine", Outcome.FAIL, "the words")], None),
    ([("other", Outcome.FAIL, "the words")], "mine did not run"),
    ([("mine", Outcome.SKIP, "the words")], "mine did not fail"),
    ([("mine", Outcome.FAIL, "else")],
     "mine failed without saying 'words':\nelse")])
def test_only_the_named_test_with_its_words_is_a_catch(findings, objection):
    mutant = replace(SAMPLE, test="mine", says="words")
    assert mutant.objection([Finding(*each) for each in findings]) == objection


def test_words_belong_to_the_case_that_printed_them():
    output = ("[ RUN      ] one\n[       OK ] one\n"
              "[ RUN      ] two\n[  ERROR   ] --- 1 != 2\n[  FAILED  ] two\n"
              "[  FAILED  ] two\n[ RUN      ] three\nheap-use-after-free\n")
    assert list(cmocka_findings(output.splitlines(keepends=True))) == [
        Finding("one", Outcome.PASS, ""),
        Finding("two", Outcome.FAIL, "[  ERROR   ] --- 1 != 2\n"),
        Finding("three", Outcome.FAIL, "heap-use-after-free\n")]


@pytest.mark.parametrize("text", ["b", "aa"])
def test_text_that_is_gone_or_ambiguous_is_an_error(text):
    with pytest.raises(MutantError, match="not once"):
        Edit("file", "a", "").applied_to(text)
