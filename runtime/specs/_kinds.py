"""The kinds that configs and checkpoints record, so that a later version of a part never passes for an earlier one."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from runtime.specs._base import KINDS, Spec, field_defaults, field_values, is_ours, walk
from runtime.specs._types import SpecError

_T = TypeVar("_T")


def kinds_in(value: object) -> list[str]:
    return sorted({part.kind for part in walk(value) if isinstance(part, Spec)})


def as_recorded(value: _T, kinds: Sequence[str] | None, source: str) -> _T:
    """`value`, with each spec in the version that `source` was written with. Without `kinds`, that is the first."""
    return _converted(value, kinds, source) if changed_kinds(value, kinds) else value


def changed_kinds(value: object, kinds: Sequence[str] | None) -> dict[str, str]:
    """The recorded kind for each kind in `value` that has had another version."""
    present = (part for part in walk(value) if isinstance(part, Spec))
    return {part.kind: recorded for part in present if (recorded := _recorded_kind(part, kinds)) != part.kind}


def _recorded_kind(spec: Spec, kinds: Sequence[str] | None) -> str:
    versioned = re.fullmatch(r"(.+/)\d+", spec.kind)
    if versioned is None or (kinds is not None and spec.kind in kinds):
        return spec.kind
    if kinds is None:  # 0.1.0 wrote it, in which a user's own class could be of any version
        return f"{versioned[1]}1" if is_ours(type(spec)) or spec.builds else spec.kind
    return next((kind for kind in kinds if kind.rpartition("/")[0] + "/" == versioned[1]), spec.kind)


def _converted(value: Any, kinds: Sequence[str] | None, source: str) -> Any:
    if isinstance(value, dict):
        return {key: _converted(item, kinds, source) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_converted(item, kinds, source) for item in value)
    if not isinstance(value, Spec):
        return value
    fields, kind = _converted(field_values(value), kinds, source), _recorded_kind(value, kinds)
    if kind == value.kind:
        return value.replace(**fields)
    if kind not in KINDS:
        raise SpecError(
            f"{source} was written with {kind!r}, but {type(value).__name__} is now {value.kind!r}, which gives other "
            f"results. Keep a class of the kind {kind!r} beside it, or use the code that wrote the file."
        )
    cls: type = type(value)
    old_fields, defaults = KINDS[kind].__dataclass_fields__, field_defaults(cls)  # type: ignore[attr-defined]
    return KINDS[kind](**{name: x for name, x in fields.items() if name in old_fields or x != defaults.get(name)})
