"""Functions and classes. What is public, down to each method, is what the record of the interface lists."""

import ast
import dataclasses
import functools
import importlib
import inspect
import pkgutil
import re
import typing
from collections.abc import Collection
from typing import Any

from manual.reference import source
from manual.reference.entries import Entry, Page, Row, Table

_RECORD = source.ROOT / "tests/test_releases/interface.txt"
_REACHED_BY_VALUE = {"get_run_ctx": "runtime.frontend.context:RunContext", "tk.sis_graph": "sisyphus.graph:Graph"}

_MODULES = {
    ("python-graphs", "Graphs and jobs"): ["jobs", "sisyphus", "sisyphus.toolkit", "sisyphus.tk", "sisyphus.job_path"],
    ("python-deploy", "Recognition and corpora"): ["runtime.deploy", "runtime.corpus", "runtime.file_cache"],
    ("python-kernels", "Kernels"): ["runtime.kernels"],
    ("python-models", "Protocols of models"): ["runtime.models", "runtime.models.families", "runtime.models.features"],
    ("python-search", "Protocols of searches"): ["runtime.search"],
    ("python-training", "Protocols of training"): ["runtime.training.protocols", "runtime.data.transforms"],
    ("python-testing", "Contract tests"): ["runtime.testing", "runtime.config"],
    ("python-frontend", "RETURNN's step functions"): ["runtime.frontend"],
}
"""The modules on each page. All others are on a last page, apart from the jobs, the specs and the recipe."""


@functools.cache
def promised() -> dict[str, list[str]]:
    """The members of each public name. A second name of one object has none."""
    members: dict[str, list[str]] = {}
    for name, indented in re.findall(r"^([\w.]+)(?:\(.*| is .*)?\n((?:    .*\n)*)", _RECORD.read_text(), re.MULTILINE):
        members[name] = re.findall(r"^    (\w+)", indented, re.MULTILINE)
    return members


def _names_in(module: str) -> list[str]:
    return [name for name in promised() if name.rpartition(".")[0] == module]


def recipe_page() -> Page:
    introduction = """\
`from recipe import asr, corpora, lm`. The folder `recipe/` is your copy. The functions that it imports from
`jobs.wiring` get fixes with each upgrade; the presets that it defines are yours to change."""
    modules = sorted({name.rpartition(".")[0] for name in promised() if name.startswith("recipe.")})
    sections = {module: [entry(name) for name in _functions_first(_names_in(module))] for module in modules}
    return Page("recipe", "The recipe", introduction, sections)


def _functions_first(names: list[str]) -> list[str]:
    """Those of `jobs.wiring` before the presets, each in the order of their file, which is that of an experiment."""

    def place(name: str) -> tuple[bool, str, int]:
        value = pkgutil.resolve_name(name)
        return (False, value.__module__, value.__code__.co_firstlineno) if inspect.isfunction(value) else (True, "", 0)

    return sorted(names, key=place)


def pages() -> list[Page]:
    names = [name for name in promised() if name not in _REACHED_BY_VALUE and not _has_another_page(name)]
    modules = dict.fromkeys(name.rpartition(".")[0] for name in names)
    others = [module for module in modules if not any(module in listed for listed in _MODULES.values())]
    described: dict[int, Entry] = {}  # by the id of the object, which may have several names

    def new_entries(module: str) -> list[Entry]:
        entries = []
        for name in filter(names.__contains__, _names_in(module)):
            if (earlier := described.get(id(value := pkgutil.resolve_name(name)))) is None:
                entries.append(described.setdefault(id(value), entry(name)))
            else:
                earlier.names.extend(_spellings(name))
                earlier.facts["Also"] = ", ".join(filter(None, [earlier.facts.get("Also"), f"`{name}`"]))
        return entries

    found = []
    for (name, title), listed in (_MODULES | {("python-other", "Engines and other modules"): others}).items():
        sections = {module: entries for module in listed if (entries := new_entries(module))}
        found.append(Page(name, title, "", sections, weight=0.5))
    for name, target in _REACHED_BY_VALUE.items():
        owner = next(each for page in found for each in page.entries() if name in each.names)
        owner.tables.append(Table("Member", member_rows(pkgutil.resolve_name(target), promised()[name])))
    return found


def _has_another_page(name: str) -> bool:
    kind = getattr(pkgutil.resolve_name(name), "kind", "") if name.startswith("jobs.") else ""
    return bool(kind) or name.startswith(("recipe.", "jobs.wiring.", "runtime.specs."))


def _spellings(name: str) -> list[str]:
    """`asr.train` and `tk.Path` as well as the full name. A bare word such as `train` could be anything."""
    module, _, bare = name.rpartition(".")
    short = f"{module.rpartition('.')[2].replace('toolkit', 'tk')}.{bare}"
    return [name, short, *([bare] if "_" in bare or bare[0].isupper() else [])]


def entry(name: str) -> Entry:
    module, _, bare = name.rpartition(".")
    value, names = pkgutil.resolve_name(name), _spellings(name)
    title = names[1] if names[1].startswith("tk.") or name.startswith("recipe.") else bare
    if inspect.ismodule(value):
        return Entry(title, value.__doc__ or "", names)
    if inspect.isfunction(value) and source.is_ours(value):
        node = source.definition(value)
        signature = source.call_text(title, source.parameters(node), source.returns(node))
        return Entry(title, source.docstring(value), names, signature)
    if inspect.isclass(value) and source.is_ours(value):
        return _class_entry(title, value, names)
    found = source.constant(importlib.import_module(module), bare)
    assignment = found[1] if found else source.Assignment(bare, "", None, "")
    code = f"{title} = {source.code(assignment.value)}" if assignment.value else ""
    description = assignment.description or (source.docstring(type(value)) if source.is_ours(type(value)) else "")
    return Entry(title, description, names, code if len(code) < 300 else "")


def _class_entry(title: str, cls: Any, names: list[str]) -> Entry:
    members = [member for name, each in promised().items() if each and _resolve(name) is cls for member in each]
    attributes = [
        Row(name, source.unwrapped(each.annotation, "ClassVar"), _default(each.value), each.description)
        for name, each in source.attributes(cls).items()
        if not name.startswith("_")
    ]
    if typing.Protocol in cls.__bases__:
        members.append("__call__")
    inherited = (source.docstring(base) for base in cls.__mro__ if source.is_ours(base))
    description, signature = next(filter(None, inherited), ""), ""
    if inspect.isfunction(init := cls.__init__) and source.is_ours(init) and init.__code__.co_filename.endswith(".py"):
        signature = source.call_text(title, source.parameters(source.definition(init)))
        description = f"{description}\n\n{source.docstring(init)}".strip()
    bases = [f"`{base.__name__}`" for base in cls.__bases__ if base is not object and base.__name__[0] != "_"]
    tables = [Table("Attribute", attributes), Table("Method", member_rows(cls, members))]
    return Entry(title, description, names, signature, tables=tables, facts={"Bases": ", ".join(bases)})


def _resolve(name: str) -> Any:
    return pkgutil.resolve_name(_REACHED_BY_VALUE.get(name, name))


def _default(value: ast.expr | None) -> str:
    return f"`{source.code(value)}`" if value and "field(" not in source.code(value) else ""


def member_rows(cls: type, names: Collection[str]) -> list[Row]:
    """Methods and properties in the order of their definitions. One that overrides another may have its description."""
    rows: dict[str, Row] = {}
    for base in filter(source.is_ours, cls.__mro__):
        for node in source.definition(base).body:
            if isinstance(node, source.Function) and node.name in names:
                is_property = isinstance(vars(base)[node.name], property)
                call = "" if is_property else f"({', '.join(source.parameters(node))})"
                row = rows.get(node.name) or Row(node.name, (call + source.returns(node)).removeprefix(" -> "))
                rows[node.name] = dataclasses.replace(row, description=row.description or ast.get_docstring(node) or "")
    return list(rows.values())
