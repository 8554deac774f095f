"""The one serialiser: specs as readable Python. Its text is never hashed."""

import keyword
import math
import pathlib
from collections.abc import Mapping

from runtime import specs
from runtime.specs._base import Spec, field_values, is_ours, walk
from runtime.specs._kinds import kinds_in
from runtime.specs._types import SpecError
from runtime.specs.configs import Config

WIDTH = 100
_PATH: dict[type, str] = {pathlib.Path: "Path"}


def render_config(config: Config) -> str:
    """A flat Python file that loads back as `config`, with every default spelled out."""
    values = config.as_keys()
    values["kinds"] = kinds_in(values)
    names = class_names([values] if is_ours(type(config)) else [values, config])  # importing a Config adds its task
    untyped = values.keys() - field_values(config).keys()  # nothing would turn these strings into paths again
    has_paths = any(isinstance(part, pathlib.Path) for key in untyped for part in walk(values[key]))
    lines = {
        key: f"{key} = " + render(value, column=len(key) + 3, names=names | _PATH if key in untyped else names)
        for key, value in values.items()
    }
    ours = {cls: name for cls, name in names.items() if is_ours(cls)}
    others = {cls: name for cls, name in names.items() if not is_ours(cls)}
    sections = ["# Run with: merope run config.py", "from pathlib import Path" if has_paths else "", _imports(ours)]
    if others:  # the loader extends the module search path as soon as it has seen import_paths
        sections += [lines.pop("import_paths"), _imports(others)]
    return "\n\n".join(filter(None, [*sections, "\n".join(lines.values())])) + "\n"


def class_names(value: object) -> dict[type, str]:
    """A name for the class of each spec in `value`. That of a user's class gives way where it is taken."""
    names: dict[type, str] = {}
    classes = dict.fromkeys(type(part) for part in walk(value) if isinstance(part, Spec))
    for cls in sorted(classes, key=is_ours, reverse=True):
        if cls.__module__ == "__main__" or cls.__qualname__ != cls.__name__:
            raise SpecError(f"A task cannot import {cls.__qualname__}. Define it at the top level of a module.")
        name = cls.__name__
        while name in names.values() or (not is_ours(cls) and name in (*specs.__all__, "Path")):
            name += "_"
        names[cls] = name
    return names


def _imports(names: Mapping[type, str]) -> str:
    by_module: dict[str, list[str]] = {}
    assignments = []
    for cls, name in names.items():
        module = specs.__name__ if getattr(specs, cls.__name__, None) is cls else cls.__module__
        if all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
            by_module.setdefault(module, []).append(name if name == cls.__name__ else f"{cls.__name__} as {name}")
        else:  # a setup's config file may be named 01-baseline.py
            by_module["importlib"] = ["import_module"]
            assignments.append(f"{name} = import_module({_literal(module)}).{cls.__name__}")
    statements = [f"from {module} import {', '.join(sorted(by_module[module]))}" for module in sorted(by_module)]
    return "\n".join([*statements, *assignments])


def render(value: object, indent: int = 0, column: int = 0, names: Mapping[type, str] | None = None) -> str:
    """A Python expression for `value`, which starts in `column` of a line indented by `indent`."""
    if isinstance(value, pathlib.Path) and pathlib.Path in (names or {}):
        return f"Path({_literal(value)})"
    if (container := _container(value, names or {})) is None:
        return _literal(value)
    opening, items, closing = container
    inner = indent + 4
    parts = [prefix + render(item, inner, inner + len(prefix), names) for prefix, item in items]
    lone_comma = "," if isinstance(value, tuple) and len(value) == 1 else ""
    line = opening + ", ".join(parts) + lone_comma + closing
    if not parts or (column + len(line) <= WIDTH and "\n" not in line):
        return line
    return opening + "\n" + "".join(f"{' ' * inner}{part},\n" for part in parts) + " " * indent + closing


def _container(value: object, names: Mapping[type, str]) -> tuple[str, list[tuple[str, object]], str] | None:
    """The opening, the items with what precedes each, and the closing."""
    if isinstance(value, specs.Ref):
        options = [(f"{name}=", item) for name, item in value.options.items()]
        if not all(name.isidentifier() and name.isascii() and not keyword.iskeyword(name) for name in value.options):
            options = [("**", value.options)]
        return "Ref(", [("", value.target), ("version=", value.version), *options], ")"
    if isinstance(value, Spec):
        fields = [(f"{name}=", item) for name, item in field_values(value).items()]
        return f"{names.get(type(value), type(value).__name__)}(", fields, ")"
    if isinstance(value, dict):
        return "{", [(f"{_literal(key)}: ", item) for key, item in value.items()], "}"
    if isinstance(value, list | tuple):
        opening, closing = "[]" if isinstance(value, list) else "()"
        return opening, [("", item) for item in value], closing
    return None


def _literal(value: object) -> str:
    if isinstance(value, pathlib.Path):
        value = str(value)
    if isinstance(value, str):
        text = repr(value)
        return text if '"' in value else f'"{text[1:-1]}"'
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or isinstance(value, int | float):
        return repr(value)
    raise SpecError(f"{value!r} cannot be written to a config file")
