"""What the Markdown files point to exists: pages, headings, scripts and Python names."""

import re
from collections import Counter
from pathlib import Path

import pytest

import voice_detect as vd

ROOT = Path(__file__).parents[2]
FOLDERS = ["docs", "samples", "scripts", "tests"]
PAGES = sorted([*ROOT.glob("*.md"), *(p for f in FOLDERS for p in (ROOT / f).rglob("*.md"))])
MANUAL = [ROOT / "README.md", ROOT / "PARITY.md", *sorted((ROOT / "docs").rglob("*.md"))]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda path: str(path.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    slugs = Counter(re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each(PAGES)
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


@each(MANUAL)
def test_cited_paths_and_names_exist(page):
    text = page.read_text(encoding="utf-8")
    paths = re.findall(r"(?<![\w/])(?:scripts|tests|src|bindings|convert)/[\w/.-]*\w", text)
    assert not [path for path in paths if not (ROOT / path).exists()]
    assert not set(re.findall(r"\bvd\.([A-Za-z]\w*)", text)) - set(vd.__all__)


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert not {page.resolve() for page in (ROOT / "docs").rglob("*.md")} - linked
