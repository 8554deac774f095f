"""The inverse of rendering. Nothing is executed: the text may hold only literals and specs."""

import ast
from collections.abc import Mapping
from typing import Any

from runtime import specs
from runtime.errors import DataError


def parse_spec(text: str, where: str, classes: Mapping[str, object] | None = None) -> Any:
    """It knows our specs, and `classes`. `where` names the text in errors."""
    known = {**{name: getattr(specs, name) for name in specs.__all__}, **(classes or {})}
    try:
        return _value(ast.parse(text, mode="eval").body, known)
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError) as error:
        raise DataError(f"{where} cannot be read ({error}). Is it from a newer Merope?") from None


def _value(node: ast.expr | None, known: Mapping[str, Any]) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            cls = float if name == "float" else known.get(name)
            if not (isinstance(cls, type) and issubclass(cls, float | specs.Spec)):
                raise ValueError(f"{name} is no spec")
            options: dict[str, Any] = {}
            for keyword in node.keywords:
                value = _value(keyword.value, known)
                options |= {keyword.arg: value} if keyword.arg else value
            return cls(*(_value(argument, known) for argument in node.args), **options)
        case ast.List():
            return [_value(item, known) for item in node.elts]
        case ast.Tuple():
            return tuple(_value(item, known) for item in node.elts)
        case ast.Dict():
            return {_value(key, known): _value(item, known) for key, item in zip(node.keys, node.values, strict=True)}
        case None:
            raise ValueError("a dict is unpacked")
    return ast.literal_eval(node)
