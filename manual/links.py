"""Linking the names in a page's HTML to their entries in the reference."""

import functools
import html
import posixpath
import re

from manual import reference

_ALSO_IN_LIBRARIES = ("Path", "Tensor")  # so they are linked only on the page of their entry
_CODE_OUTSIDE_LINKS = re.compile(r'<(pre|a|h\d)\b.*?</\1>|<code( class="type")?>(.*?)</code>', re.DOTALL)
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_COMMAND_OR_CALL = re.compile(r"(?:sis|merope) [\w-]+|[\w.]+(?=\(|$)")


def with_links(content: str, url: str) -> str:
    """Code such as `Train`, `Ctc(encoder=...)` or `sis why` gets a link, and so does each name in a type."""

    def link_code(match: re.Match[str]) -> str:
        is_elsewhere, is_type, code = match.groups()
        if is_elsewhere:
            return match[0]
        if is_type:
            return f"<code{is_type}>{_NAME.sub(lambda name: _linked(name[0], name[0], url), code)}</code>"
        name = _COMMAND_OR_CALL.match(html.unescape(code))
        return _linked(name[0], match[0], url) if name else match[0]

    return _CODE_OUTSIDE_LINKS.sub(link_code, content)


def _linked(name: str, text: str, url: str) -> str:
    """Of several entries with one name, that on the page itself has it, and otherwise the first."""
    anchors = _anchors().get(name, {})
    if url in anchors:
        return f'<a href="#{anchors[url]}">{text}</a>'
    if not anchors or name in _ALSO_IN_LIBRARIES:
        return text
    target, anchor = next(iter(anchors.items()))
    return f'<a href="{posixpath.relpath(target, posixpath.dirname(url) or ".")}#{anchor}">{text}</a>'


@functools.cache
def _anchors() -> dict[str, dict[str, str]]:
    """For each name, its anchor on each page that has an entry of that name."""
    anchors: dict[str, dict[str, str]] = {}
    for page in reference.pages():
        for entry in page.entries():
            for name in entry.names:
                anchors.setdefault(name, {}).setdefault(page.file.removesuffix(".md") + ".html", entry.anchor)
    return anchors
