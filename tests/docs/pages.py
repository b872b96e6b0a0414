"""The manual's pages, and the parts of them that the tests read."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(text):
    """The language and the code of each fenced block."""
    return _FENCE.findall(text)


def prose(text):
    return _FENCE.sub("", text)
