import re
import subprocess
import sys

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_readmes_experiment_builds_its_graph():
    [example] = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    script = example + "py()\nfrom sisyphus.graph import graph\nprint([target.name for target in graph.targets])"
    assert "mine" in subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
