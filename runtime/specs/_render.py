"""The one serialiser: specs as readable Python. Its text is never hashed."""

import keyword
import math
import pathlib

from runtime import specs
from runtime.specs._base import Spec, field_values, walk
from runtime.specs._types import SpecError
from runtime.specs.configs import Config

WIDTH = 100


def render_config(config: Config) -> str:
    """A flat Python file that loads back as `config`, with every default spelled out."""
    values = {"task": config.task, **field_values(config)}
    assignments = [f"{key} = {render(value, column=len(key) + 3)}" for key, value in values.items()]
    sections = ["# Run with: merope run config.py", _imports(values), "\n".join(assignments)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _imports(values: object) -> str:
    names: dict[str, set[str]] = {}
    for cls in {type(value) for value in walk(values) if isinstance(value, Spec)}:
        module = specs.__name__ if getattr(specs, cls.__name__, None) is cls else cls.__module__
        names.setdefault(module, set()).add(cls.__name__)
    return "\n".join(f"from {module} import {', '.join(sorted(names[module]))}" for module in sorted(names))


def render(value: object, indent: int = 0, column: int = 0) -> str:
    """A Python expression for `value`, which starts in `column` of a line indented by `indent`."""
    if (container := _container(value)) is None:
        return _literal(value)
    opening, items, closing = container
    inner = indent + 4
    parts = [prefix + render(item, inner, inner + len(prefix)) for prefix, item in items]
    lone_comma = "," if isinstance(value, tuple) and len(value) == 1 else ""
    line = opening + ", ".join(parts) + lone_comma + closing
    if not parts or (column + len(line) <= WIDTH and "\n" not in line):
        return line
    return opening + "\n" + "".join(f"{' ' * inner}{part},\n" for part in parts) + " " * indent + closing


def _container(value: object) -> tuple[str, list[tuple[str, object]], str] | None:
    """The opening, the items with what precedes each, and the closing."""
    if isinstance(value, specs.Ref):
        options = [(f"{name}=", item) for name, item in value.options.items()]
        if not all(name.isidentifier() and name.isascii() and not keyword.iskeyword(name) for name in value.options):
            options = [("**", value.options)]
        return "Ref(", [("", value.target), ("version=", value.version), *options], ")"
    if isinstance(value, Spec):
        return f"{type(value).__name__}(", [(f"{name}=", item) for name, item in field_values(value).items()], ")"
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
