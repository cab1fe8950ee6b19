import re

import pytest

from tests.manual.pages import DOCS, PAGES, ROOT, prose_of


def links_of(page):
    """Each local link, as the file and the anchor that it names."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{file.relative_to(ROOT)}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_every_page_and_picture_is_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        reached.add(page := waiting.pop())
        if page in PAGES:
            waiting += {file for file, _ in links_of(page)} - reached
    assert {file for file in DOCS.rglob("*") if file.suffix in (".md", ".png")} - reached == set()
