"""The manual, taken apart into its code blocks and its prose."""

import dataclasses
import re

from tests.support import ROOT

README = ROOT / "README.md"
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int  # that of the opening fence


def blocks(page, *languages):
    text = page.read_text()
    found = [Block(*match.groups(), text.count("\n", 0, match.start()) + 1) for match in _FENCED.finditer(text)]
    return [block for block in found if not languages or block.language in languages]


def prose(page):
    return _FENCED.sub("", page.read_text())


def inline_code(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
