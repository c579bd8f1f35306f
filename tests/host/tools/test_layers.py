"""The check of includes, on small trees."""

from pathlib import Path

import pytest

import layers


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Takes each file's includes, and gives the complaints."""
    def run(tree):
        monkeypatch.chdir(tmp_path)
        for name, headers in tree.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(
                "".join(f'#include "{each}"\n' for each in headers))
        status = layers.main(list(tree))
        complaints = capsys.readouterr().err.splitlines()
        assert status == (1 if complaints else 0)
        return complaints
    return run


def test_includes_may_point_down_or_stay_in_their_folder(check):
    assert check({
        "mm/a.c": ["mm/a.h", "mm/b.h", "arch/cpu.h"],
        "tests/suites/pci/a.c": ["tests/suites/pages.h", "mm/a.h"],
        "tests/host/mm/test_a.c": ["boot/a.h"]}) == []


@pytest.mark.parametrize("file, header", [
    ("arch/a.h", "mm/b.h"),
    ("arch/host/a.c", "mm/b.h"),
    ("tests/suites/mm/a.c", "tests/suites/wc/b.h"),
    ("mm/a.c", "drivers/unknown/b.h"),
], ids=["upward", "upward-from-host", "between-suites", "into-unknown"])
def test_any_other_include_is_refused(check, file, header):
    assert check({file: [header]}) == [
        f"{file}: includes {header}, which is not below it"]


def test_a_circle_through_sources_and_their_headers_is_found(check):
    complaint, = check({"mm/a.c": ["mm/a.h", "mm/b.h"],
                        "mm/b.c": ["mm/b.h", "mm/a.h"]})
    assert complaint in {"a circle of includes: mm/a -> mm/b -> mm/a",
                         "a circle of includes: mm/b -> mm/a -> mm/b"}


def test_an_unknown_folder_is_refused(check):
    assert check({"drivers/unknown/a.c": ["arch/cpu.h"]}) == [
        "drivers/unknown/a.c: its folder is not among the LAYERS in layers.py"]
