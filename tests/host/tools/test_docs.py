"""The documents' links resolve, and the manual stays short."""

import re
import subprocess

MOST_PAGES = 14
MOST_WORDS = 20_000


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """Gives the anchor of each heading, as GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    """Gives the file and the anchor, if any, of each relative link."""
    for target in re.findall(r"\]\((?!\w+:)(.*?)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def documents(root):
    return [root / "README.md", root / "CHANGELOG.md",
            *root.glob("docs/**/*.md")]


def test_every_link_and_anchor_resolves(root):
    assert [f"{page.relative_to(root)}: {file.name}#{anchor}"
            for page in documents(root) for file, anchor in links(page)
            if not file.exists()
            or (anchor and anchor not in anchors(file))] == []


def test_every_page_is_in_a_table_of_pages(root):
    for folder, index in (("docs", "README.md"),
                          ("docs/internals", "docs/internals/design.md")):
        listed = {file for file, _ in links(root / index)} | {root / index}
        assert set((root / folder).glob("*.md")) - listed == set()


def test_every_page_that_the_source_names_exists(root):
    named = subprocess.run(
        ["git", "grep", "--no-index", "--exclude-standard", "-IohE",
         r"\bdocs/[[:alnum:]_/-]+\.(md|png)"],
        cwd=root, check=True, capture_output=True, text=True).stdout.split()
    assert {path for path in named if not (root / path).exists()} == set()


def test_the_manual_is_short_enough_to_finish(root):
    pages = list(root.glob("docs/*.md"))
    assert 0 < len(pages) <= MOST_PAGES
    assert sum(len(page.read_text().split()) for page in pages) <= MOST_WORDS
