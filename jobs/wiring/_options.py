"""Options inside specs by their dotted paths: changing some, and finding those in which settings differ."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from jobs.wiring.corpora import Data
from runtime.specs import Ref, SpecError
from runtime.specs._base import Spec, field_defaults, field_values, suggestion
from runtime.specs._types import is_deferred
from sisyphus.hash import short_hash

Path = tuple[str, ...]


def parts(value: object) -> dict[str, Any]:
    """What a path can lead on to. The options of a Ref count as its own."""
    if isinstance(value, Ref):
        return {"target": value.target, "version": value.version, **value.options}
    if isinstance(value, Spec):
        return field_values(value)
    return dict(value) if isinstance(value, Mapping) else {}


def changed(value: Any, changes: Mapping[Path, object], where: Path = ()) -> Any:
    """A copy with the new value at each path. A spec gets all its changes at once, since it checks that they fit."""
    value = changes.get((), value)
    own, new = parts(value), {}
    for name in dict.fromkeys(path[0] for path in changes if path):
        if name not in own and not isinstance(value, Mapping | Ref):
            owner = f"{'.'.join(where)}, a {type(value).__name__},"
            raise SpecError(f"{owner} has no option {name!r} to vary. {suggestion(name, own) if own else ''}".strip())
        inner = {path[1:]: each for path, each in changes.items() if path[:1] == (name,)}
        new[name] = changed(own.get(name), inner, (*where, name))
    if not new:
        return value
    if isinstance(value, Ref):
        options = own | new
        return Ref(options.pop("target"), **options)
    return value.replace(**new) if isinstance(value, Spec) else own | new


def differences(values: Mapping[int, object], where: Path = ()) -> dict[Path, dict[int, str]]:
    """Each option in which `values` differ, with its text for those of them that have it."""
    found = {}
    shown = {key: _outline(value) for key, value in values.items()}
    if len(set(shown.values())) > 1:
        found[where] = shown
    inner = {key: parts(value) for key, value in values.items()}
    names = dict.fromkeys(name for own in inner.values() for name in own)
    for name in names:
        # A key that one dict or Ref lacks is a difference. An option that another class lacks is none of its own.
        holders = [key for key, own in inner.items() if name in own or isinstance(values[key], Mapping | Ref)]
        found |= differences({key: inner[key].get(name, "-") for key in holders}, (*where, str(name)))
    return found


def _outline(value: object) -> str:
    return type(value).__name__ if isinstance(value, Spec | Mapping) else _text(value)


def _text(value: object) -> str:
    if is_deferred(value):
        return f"#{short_hash(value)[:6]}"
    if isinstance(value, Spec):
        cls: type = type(value)
        defaults = {name: _text(default) for name, default in field_defaults(cls).items()}
        texts = {name: _text(each) for name, each in parts(value).items()}
        options = [f"{name}={text}" for name, text in texts.items() if text != defaults.get(name)]
        return f"{cls.__name__}({', '.join(options)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, Data):
        return value.name
    if isinstance(value, os.PathLike):
        return os.path.basename(value)
    return getattr(value, "__name__", "function") if callable(value) else str(value)
