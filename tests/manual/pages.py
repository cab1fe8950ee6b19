"""The README and the pages under docs/, as text."""

import re

from tests.deploy.installation import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (DOCS / page).read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))
