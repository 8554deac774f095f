"""Whom a config was written for. Those for RETURNN and its fork get their rules, where ours differ."""

import contextlib
import enum
import functools
import inspect
import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

_FUNCTIONS = ("get_model", "train_step", "forward_step")
_IMPORT = re.compile(r"^\s*(?:from|import) +(returnn\b|runtime(?:\.| +import +)frontend\b)", re.MULTILINE)


class Origin(enum.Enum):
    MEROPE = enum.auto()
    RETURNN = enum.auto()
    MINI_RETURNN = enum.auto()


def origin_of(values: Mapping[str, Any], imported: Collection[str]) -> Origin:
    """MiniReturnn is known by the arguments of its steps, and RETURNN by an import.

    `imported` is what the files import. A step may import only when it runs, so its module's text is read too.
    """
    if not callable(values.get("get_model")):
        return Origin.MEROPE
    functions = {name: values[name] for name in _FUNCTIONS if callable(values.get(name))}
    steps = [inspect.signature(function).parameters for name, function in functions.items() if name != "get_model"]
    if any("extern_data" not in names and ("run_ctx" in names or "data" in names) for names in steps):
        return Origin.MINI_RETURNN
    mentioned = {*imported, *(name for function in functions.values() for name in _IMPORT.findall(_text(function)))}
    if any(name.startswith("runtime") and "frontend" in name for name in mentioned):
        return Origin.MEROPE
    if "returnn" in sys.modules or any(name.partition(".")[0] == "returnn" for name in mentioned):
        return Origin.RETURNN if steps or "extern_data" in values else Origin.MINI_RETURNN
    return Origin.MEROPE


def _text(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    with contextlib.suppress(OSError, TypeError):  # it has no file
        return inspect.getsource(sys.modules.get(getattr(function, "__module__", "")) or function)
    return ""
