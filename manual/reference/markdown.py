"""A page of the reference as Markdown."""

import re
import textwrap

from manual.reference.entries import Entry, Page, Table

_CODE = re.compile(r"(`[^`]+`)")
_ESCAPES = str.maketrans({character: f"&#{ord(character)};" for character in "<&*_[|{#\\"})


def page_text(page: Page) -> str:
    parts = [f"---\nsearch: {{boost: {page.weight}}}\n---", f"# {page.title}", page.introduction]
    for heading, entries in page.sections.items():
        if heading:
            parts.append(f"## {heading}")
        for entry in entries:
            parts += _entry(entry, level=3 if heading else 2)
    return "\n\n".join(filter(None, parts)) + "\n"


def _entry(entry: Entry, level: int) -> list[str]:
    facts = " · ".join(f"{name}: {_line(text)}" for name, text in entry.facts.items() if text)
    return [
        f"{'#' * level} {entry.title} {{#{entry.anchor} .entry}}",
        entry.code and f"```{entry.language}\n{entry.code}\n```",
        _paragraphs(entry.description, entry.language),
        *(_table(table) for table in entry.tables if table.rows),
        facts and facts + "\n{.facts}",
    ]


def _paragraphs(text: str, language: str) -> str:
    """Indented lines are code, unless they continue an item of a list."""
    parts = []
    for paragraph in text.split("\n\n"):
        if re.search(r"^- ", paragraph, re.MULTILINE):
            parts.append(re.sub(r"^- ", "\n- ", _escaped(paragraph), count=1, flags=re.MULTILINE))
            continue
        for index, part in enumerate(re.split(r"((?:^  .*\n?)+)", paragraph, flags=re.MULTILINE)):
            parts.append(f"```{language}\n{textwrap.dedent(part).rstrip()}\n```" if index % 2 else _line(part))
    return "\n\n".join(filter(None, parts))


def _table(table: Table) -> str:
    """Without the columns that would be empty. Beside descriptions there is no room for a column of types."""
    is_described = any(row.description for row in table.rows)
    names = [f"`{row.name}`{{.name}}" for row in table.rows]
    types = [row.type and f"`{row.type}`{{.type}}" for row in table.rows]
    stacked = ["<br>".join(filter(None, pair)) for pair in zip(names, types, strict=True)]
    columns = {
        table.name_heading: stacked if is_described else names,
        "Type": [] if is_described else types,
        table.value_heading: [_line(row.value) for row in table.rows],
        "Description": [_line(row.description) for row in table.rows],
    }
    filled = [[heading, "---", *cells] for heading, cells in columns.items() if any(cells)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*filled, strict=True))


def _line(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    """Outside backticks, a shape such as [B, T] or a name such as <blank> is no markup."""
    return "".join(part if index % 2 else part.translate(_ESCAPES) for index, part in enumerate(_CODE.split(text)))
