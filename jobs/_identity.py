"""What a job id is made of.

Sisyphus hashes any object by its attributes, so that a new field with a default would rename every job. It therefore
gets plain data from us: a spec becomes its `kind` and the fields that differ from their defaults.
"""

import dataclasses
import pathlib
from collections.abc import Mapping
from typing import Any

from runtime.specs import SpecError
from runtime.specs._base import Spec, bind, field_defaults, field_values, map_leaves
from runtime.specs._types import is_deferred
from sisyphus import tk

# What the `__init__` of a dataclass has as the default of a field with a `default_factory`.
_OMITTED = type(dataclasses._HAS_DEFAULT_FACTORY)  # type: ignore[attr-defined]


def canonical_arguments(cls: type, given: Mapping[str, object]) -> dict[str, Any]:
    """A job's arguments, coerced by their declared types, with every file as a path that the manager tracks."""
    given = {name: value for name, value in given.items() if not isinstance(value, _OMITTED)}
    return map_leaves(bind(cls, given), lambda leaf: tk.Path(str(leaf)) if isinstance(leaf, pathlib.Path) else leaf)


def changed_fields(cls: type, values: Mapping[str, object]) -> dict[str, object]:
    """The plain form of each value that is not its field's default."""
    defaults = field_defaults(cls)
    fields = {name: plain(value, f"{cls.__name__}.{name}") for name, value in values.items()}
    return {
        name: value for name, value in fields.items() if name not in defaults or value != plain(defaults[name], name)
    }


def plain(value: object, where: str) -> object:
    if isinstance(value, Spec):
        return value.kind, changed_fields(type(value), field_values(value))
    if isinstance(value, dict):
        return {key: plain(item, f"{where}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple):  # a list, so that no sequence reads as the tuple of a spec
        return [plain(item, f"{where}[{i}]") for i, item in enumerate(value)]
    if value is None or type(value) in (bool, int, float, str) or is_deferred(value):
        return value
    raise SpecError(f"{where} is {value!r}, which cannot be part of a job id. Name code of your own with a Ref.")
