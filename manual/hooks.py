"""The hooks that mkdocs.yml names. They add the home page and the reference, and link names to their entries."""

import sys
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from manual import reference  # noqa: E402
from manual.links import with_links  # noqa: E402
from manual.reference.markdown import page_text  # noqa: E402


def on_config(config: MkDocsConfig) -> None:
    sections = [{title: [page.file for page in pages]} for title, pages in reference.chapters().items()]
    config.nav = [
        *_present(config.nav, Path(config.docs_dir)),
        {"Reference": [{"Index": "reference/index.md"}, *sections]},
    ]


def _present(nav: Any, docs: Path) -> list[Any]:
    """`nav` without the pages that docs/ lacks. A page that `nav` lacks fails the build."""
    kept: list[Any] = []
    for item in nav:
        if isinstance(item, dict):
            kept.append({title: _present(sub, docs) if isinstance(sub, list) else sub for title, sub in item.items()})
        elif (docs / item).exists():
            kept.append(item)
    return kept


def on_files(files: Files, config: MkDocsConfig) -> None:
    texts = {page.file: page_text(page) for page in reference.pages()}
    texts["reference/index.md"] = reference.index_text()
    texts["index.md"] = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    for name, text in texts.items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: object) -> str:
    """The pages are written to be read in the repository too, where the home page is README.md."""
    return markdown.replace("](../README.md", "](index.md")


def on_page_content(content: str, page: Page, **_: object) -> str:
    return with_links(content, page.url)
