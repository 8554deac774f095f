"""What the reference is made of. Descriptions are text as in docstrings, with code in backticks."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Row:
    """An argument, an output, a key, a flag or a method."""

    name: str
    type: str = ""
    value: str = ""
    """Its default or its file, with backticks around code."""
    description: str = ""


@dataclasses.dataclass(frozen=True)
class Table:
    name_heading: str
    rows: list[Row]
    value_heading: str = "Default"


@dataclasses.dataclass(frozen=True)
class Entry:
    title: str
    description: str
    names: list[str] = dataclasses.field(default_factory=list)
    """How the manual may write it. The first is its full name."""
    code: str = ""
    """A signature in Python, or a usage line."""
    language: str = "python"
    tables: list[Table] = dataclasses.field(default_factory=list)
    facts: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def anchor(self) -> str:
        return (self.names[0] if self.names else self.title).replace(" ", "-")


@dataclasses.dataclass(frozen=True)
class Page:
    name: str
    title: str
    introduction: str
    """Markdown."""
    sections: dict[str, list[Entry]]
    """By heading. A page without headings has the one section ""."""
    weight: float = 1
    """Of its entries among the results of a search."""

    @property
    def file(self) -> str:
        return f"reference/{self.name}.md"

    def entries(self) -> list[Entry]:
        return [entry for section in self.sections.values() for entry in section]
