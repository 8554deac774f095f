"""What the manual points to exists, and so does what the code points to in the manual."""

import re

from tests.support import ROOT
from tests.test_docs.pages import PAGES, README, blocks, inline_code, prose

PACKAGES = ("sisyphus", "jobs", "runtime", "recipe", "setups")


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    table = README.read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def test_source_files_that_the_manual_names_exist():
    source = re.compile(rf"\b(?<![./])(?:{'|'.join(PACKAGES)}|tests|benchmarks)/[\w/]+\.py\b")
    absent = []
    for page in PAGES:
        named = " ".join([*inline_code(page), *(block.code for block in blocks(page, "sh", "console"))])
        shown = [block.code.partition("\n")[0] for block in blocks(page, "python")]
        files = source.findall(named)
        absent += [(page.name, file) for file in files if not (ROOT / file).exists() and f"# {file}" not in shown]
    assert absent == []


def test_pages_that_the_code_names_exist():
    files = [ROOT / "settings.py", *(file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))]
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
