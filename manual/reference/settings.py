"""The settings: those of the template's settings.py, and the manager's."""

import ast

from manual.reference import source
from manual.reference.entries import Entry, Page, Row, Table

_INTRODUCTION = """\
Assign these in the `settings.py` of your setup. An environment variable `SIS_NAME` overrides the setting `NAME`. No
setting is part of a job's id, except `SIS_HASH` and `RECIPE_PREFIX`. Code reads them from `gs`."""


def page() -> Page:
    of_manager, of_template = (str(source.ROOT / name) for name in ("sisyphus/global_settings.py", "settings.py"))
    manager = _rows(of_manager)
    jobs = [row for row in _rows(of_template) if row.name not in {each.name for each in manager}]
    entries = [
        _table_entry("Jobs and corpora", "The values are those that `sis init` writes.", jobs),
        _table_entry("Manager and workers", "The values are the defaults.", manager),
    ]
    return Page("settings", "Settings", _INTRODUCTION, {"Values": entries, "Hooks": _hooks(of_manager)})


def _table_entry(title: str, description: str, rows: list[Row]) -> Entry:
    return Entry(title, description, [title, *(row.name for row in rows)], tables=[Table("Setting", rows)])


def _rows(file: str) -> list[Row]:
    return [
        Row(each.name, each.annotation, _default(each.value), each.description)
        for each in source.assignments(source.parse(file).body, file)
        if (each.name.isupper() or each.name == "engine") and each.name.isidentifier() and each.name[0] != "_"
    ]


def _default(value: ast.expr | None) -> str:
    """One that is computed from a private name would tell a reader nothing, so the description says what it is."""
    if value is None or any(isinstance(node, ast.Name) and node.id[0] == "_" for node in ast.walk(value)):
        return ""
    return f"`{source.code(value)}`"


def _hooks(file: str) -> list[Entry]:
    """The functions that settings.py may define anew: all but those that load the settings."""
    return [
        Entry(
            node.name,
            ast.get_docstring(node) or "",
            [f"gs.{node.name}", node.name],
            "def " + source.call_text(node.name, source.parameters(node), source.returns(node)),
        )
        for node in source.parse(file).body
        if isinstance(node, source.Function) and node.name[0] != "_" and "settings" not in node.name
    ]
