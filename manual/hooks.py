"""The hooks that mkdocs.yml names. They add the home page and the reference, and link names to their entries."""

import functools
import html
import re
import sys
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from manual import reference  # noqa: E402
from manual.reference.markdown import page_text  # noqa: E402

_CODE_OUTSIDE_LINKS = re.compile(r'<(pre|a|h\d)\b.*?</\1>|<code( class="type")?>(.*?)</code>', re.DOTALL)


def on_config(config: MkDocsConfig) -> None:
    sections = [{title: [page.file for page in pages]} for title, pages in reference.chapters().items()]
    config.nav = [*_present(config.nav, Path(config.docs_dir)), {"Reference": ["reference/index.md", *sections]}]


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
    """Code such as `Train`, `Ctc(encoder=...)` or `sis why` links to its entry, and so does each name in a type."""

    def linked(name: str, text: str) -> str:
        if name not in _addresses():
            return text
        file, anchor = _addresses()[name]
        return f'<a href="{get_relative_url(file, page.url)}#{anchor}">{text}</a>'

    def link_code(match: re.Match[str]) -> str:
        is_elsewhere, is_type, code = match.groups()
        if is_elsewhere:
            return match[0]
        if is_type:
            return f"<code{is_type}>{re.sub(r'[A-Za-z_][A-Za-z_0-9.]*', lambda m: linked(m[0], m[0]), code)}</code>"
        name = re.match(r"(?:sis|merope) [\w-]+|[\w.]+(?=\(|$)", html.unescape(code))
        return linked(name[0], match[0]) if name else match[0]

    return _CODE_OUTSIDE_LINKS.sub(link_code, content)


@functools.cache
def _addresses() -> dict[str, tuple[str, str]]:
    """The page and the anchor of each name. Of two entries with one name, the earlier has it."""
    addresses: dict[str, tuple[str, str]] = {}
    for page in reference.pages():
        for entry in page.entries():
            for name in entry.names:
                addresses.setdefault(name, (page.file.removesuffix(".md") + ".html", entry.anchor))
    return addresses
