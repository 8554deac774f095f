"""Field types, and the coercion that makes equal intentions equal values: 1 and 1.0, a list and a tuple."""

import collections.abc
import dataclasses
import math
import numbers
import os
import pathlib
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias, Union

from runtime.errors import MeropeError


class SpecError(MeropeError, ValueError):
    """An option is unknown, missing, of the wrong type or out of range."""


@dataclasses.dataclass(frozen=True)
class Range:
    """Bounds of a number, for `Annotated`."""

    at_least: float | None = None
    above: float | None = None
    below: float | None = None

    def check(self, value: float, where: str) -> None:
        if self.at_least is not None and value < self.at_least:
            raise SpecError(f"{where} must be at least {self.at_least}, not {value!r}")
        if self.above is not None and value <= self.above:
            raise SpecError(f"{where} must be above {self.above}, not {value!r}")
        if self.below is not None and value >= self.below:
            raise SpecError(f"{where} must be below {self.below}, not {value!r}")


Count: TypeAlias = Annotated[int, Range(at_least=0)]
"""A whole number from 0."""
PositiveInt: TypeAlias = Annotated[int, Range(at_least=1)]
"""A whole number from 1."""
Positive: TypeAlias = Annotated[float, Range(above=0)]
"""A number above 0."""
NonNegative: TypeAlias = Annotated[float, Range(at_least=0)]
"""A number from 0."""
Fraction: TypeAlias = Annotated[float, Range(at_least=0, below=1)]
"""A number from 0 and below 1."""
File: TypeAlias = Annotated[str | os.PathLike[str], "file"]
"""A file or folder. It is held as a `pathlib.Path`, or as the manager's path while a graph is built."""


class _Mismatch(SpecError):
    """The value is of another type altogether, so a union may try its next member."""


class UnknownClass(_Mismatch):
    """A dict stands for a spec, but names none of this class."""


def is_deferred(value: object) -> bool:
    """Whether this is a path, Variable or delayed value of the manager, which this package does not import."""
    return any(base.__name__ == "DelayedBase" for base in type(value).__mro__)


def is_manager_path(value: object) -> bool:
    """Whether this deferred value stands for a file's name, rather than for a value that is computed later."""
    return is_deferred(value) and any(base.__name__ == "Path" for base in type(value).__mro__)


def coerce(value: Any, hint: Any, where: str) -> Any:
    """The canonical form of `value` under the type `hint`. `where` names the field in errors.

    A Variable passes for any type: it is checked in the worker, once it has a value.
    """
    if is_deferred(value) and not is_manager_path(value):
        return value
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint == File:
        return _file(value, where)
    if hint is Any:
        return _data(value, where)
    if origin is Annotated:
        value = coerce(value, arguments[0], where)
        for bounds in arguments[1:]:
            if isinstance(bounds, Range):
                bounds.check(value, where)
        return value
    if origin in (Union, types.UnionType):
        return _union(value, hint, where)
    if origin is Literal:
        return _choice(value, hint, where)
    if origin in (tuple, collections.abc.Sequence):
        return _sequence(value, hint, where)
    if origin in (dict, collections.abc.Mapping):
        return _mapping(value, hint, where)
    if isinstance(value, Mapping) and hasattr(hint, "from_dict"):
        return hint.from_dict(value, where)
    return _scalar(value, origin or hint, where)


def _mismatch(value: object, hint: Any, where: str) -> _Mismatch:
    shown = f"the path {value.path!r}" if is_manager_path(value) else _show(value)  # type: ignore[attr-defined]
    return _Mismatch(f"{where} must be {_describe(hint)}, not {shown}")


def _show(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"a {type(value).__name__}"


def _describe(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint == File:
        return "a path"
    if origin is Annotated:
        return _describe(arguments[0])
    if origin in (Union, types.UnionType):
        return " or ".join(map(_describe, arguments))
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin is tuple and arguments[-1] is not ...:
        return f"a tuple of {len(arguments)} values"
    name = (origin or hint).__name__
    return _TYPE_NAMES.get(origin or hint) or f"{'an' if name[0] in 'AEIO' else 'a'} {name}"


_TYPE_NAMES = {
    type(None): "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "a string",
    tuple: "a list",
    collections.abc.Sequence: "a list",
    collections.abc.Mapping: "a dict",
    collections.abc.Callable: "a function",
}


def _file(value: object, where: str) -> object:
    if is_manager_path(value):
        return value
    if isinstance(value, str | os.PathLike) and value != "":
        return pathlib.Path(value)
    raise _mismatch(value, File, where)


def _union(value: object, hint: Any, where: str) -> Any:
    unknown_classes = []
    for member in typing.get_args(hint):
        try:
            return coerce(value, member, where)
        except UnknownClass as error:
            unknown_classes.append(error)
        except _Mismatch:
            continue
    raise unknown_classes[0] if unknown_classes else _mismatch(value, hint, where)


def _choice(value: object, hint: Any, where: str) -> Any:
    for choice in typing.get_args(hint):
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise _mismatch(value, hint, where)


def _member(value: object, hint: Any, where: str) -> Any:
    """Coerce part of a container. The container has the right type, so a union must not move on."""
    try:
        return coerce(value, hint, where)
    except _Mismatch as error:
        raise SpecError(str(error)) from None


def _sequence(value: object, hint: Any, where: str) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple | range):
        raise _mismatch(value, hint, where)
    hints = typing.get_args(hint)
    if typing.get_origin(hint) is not tuple or hints[-1] is ...:
        hints = hints[:1] * len(value)
    elif len(hints) != len(value):
        raise _mismatch(value, hint, where)
    return tuple(_member(item, hints[i], f"{where}[{i}]") for i, item in enumerate(value))


def _mapping(value: object, hint: Any, where: str) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise _mismatch(value, hint, where)
    key_hint, item_hint = typing.get_args(hint)
    return {
        _member(key, key_hint, f"a key of {where}"): _member(item, item_hint, f"{where}[{key!r}]")
        for key, item in value.items()
    }


def _scalar(value: Any, hint: type, where: str) -> Any:
    if hint in (int, float):
        if isinstance(value, bool) or not issubclass(type(value), numbers.Real):
            raise _mismatch(value, hint, where)
        if math.isnan(value):
            raise SpecError(f"{where} is NaN")
        if hint is int and not float(value).is_integer():
            raise _mismatch(value, hint, where)
        return int(value) if hint is int else float(value) + 0.0  # adding zero turns -0.0 into 0.0
    if not isinstance(value, hint):
        raise _mismatch(value, hint, where)
    return str.__str__(value) if hint is str else value


def _data(value: Any, where: str) -> Any:
    """A value of no declared type: it must be something that a config file can spell and a job id can hold."""
    from runtime.specs._base import Spec

    if value is None or isinstance(value, bool | Spec | pathlib.Path) or is_deferred(value):
        return value
    for abstract, plain in ((numbers.Integral, int), (numbers.Real, float), (str, str)):
        if isinstance(value, abstract):
            return _scalar(value, plain, where)
    if isinstance(value, list | tuple):
        items = _sequence(value, tuple[Any, ...], where)
        return list(items) if isinstance(value, list) else items
    if isinstance(value, Mapping):
        return _mapping(value, Mapping[str | int, Any], where)
    raise SpecError(
        f"{where} is {_show(value)}, which cannot be hashed reliably. Use numbers, strings, lists, dicts, paths "
        'or specs; name code of your own with Ref("module:name", version=1).'
    )
