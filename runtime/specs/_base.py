"""The base of all options: frozen, keyword-only dataclasses that are validated on construction."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self, dataclass_transform

from runtime.errors import suggestion
from runtime.specs._types import SpecError, coerce, is_deferred, is_manager_path


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
class Spec:
    """Subclass as `class Conformer(Encoder, kind="conformer/1")`.

    `kind` stands for the class in job ids. Its version goes up when the same options give other results.
    A class without one is abstract. Defaults never change, since job ids leave them out.
    """

    kind: ClassVar[str] = ""
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, kind: str = "") -> None:
        cls.kind = kind
        dataclasses.dataclass(cls, frozen=True, kw_only=True, init=False)

    def __init__(self, *positional: object, **given: object) -> None:
        name = type(self).__name__
        if not self.kind:
            raise SpecError(f"{name} is abstract. Use one of: {', '.join(_concrete_classes(type(self)))}.")
        if positional:
            raise SpecError(f"{name} takes keywords only: {', '.join(field_types(type(self)))}")
        self.__dict__.update(bind(type(self), given))
        if not any(is_deferred(value) and not is_manager_path(value) for value in self.__dict__.values()):
            self.validate()

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], where: str) -> "Spec":
        """Lets a dict stand for a spec, as in JSON: `{"class": "adamw", "eps": 1e-9}`."""
        classes = {name.lower(): found for name, found in _concrete_classes(cls).items()}
        name = str(fields.get("class", cls.__name__)).lower()
        if name not in classes:
            raise SpecError(f'{where} needs a known "class", not {fields.get("class")!r}. {suggestion(name, classes)}')
        spec = object.__new__(classes[name])
        Spec.__init__(spec, **{key: value for key, value in fields.items() if key != "class"})
        return spec

    def validate(self) -> None:
        """Raise SpecError if the fields do not fit together. Waits until Variables among them have their values."""

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        spec = object.__new__(type(self))
        Spec.__init__(spec, **{**field_values(self), **changes})
        return spec


def _concrete_classes(cls: type[Spec]) -> dict[str, type[Spec]]:
    found = {cls.__name__: cls} if cls.kind else {}
    for subclass in cls.__subclasses__():
        found.update(_concrete_classes(subclass))
    return found


def _per_class(function: Callable[[type], dict[str, Any]]) -> Callable[[type], dict[str, Any]]:
    """`functools.cache`, typed so that mypy takes the classes of specs for hashable."""
    return functools.cache(function)


@_per_class
def field_types(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def field_values(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


@_per_class
def field_defaults(cls: type) -> dict[str, Any]:
    """The coerced default of each field that has one."""
    defaults = {}
    for field in dataclasses.fields(cls):
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if default is not dataclasses.MISSING:
            defaults[field.name] = coerce(default, field_types(cls)[field.name], f"{cls.__name__}.{field.name}")
    return defaults


def bind(cls: type, given: Mapping[str, object]) -> dict[str, Any]:
    """Every field of the dataclass `cls`, from `given` or its default, coerced by its declared type."""
    hints = field_types(cls)
    for name in given:
        if name not in hints:
            raise SpecError(f"{cls.__name__} has no option {name!r}. {suggestion(name, hints)}")
    values = {**field_defaults(cls), **given}
    if absent := [name for name in hints if name not in values]:
        raise SpecError(f"{cls.__name__} needs a value for {', '.join(absent)}")
    return {name: coerce(values[name], hint, f"{cls.__name__}.{name}") for name, hint in hints.items()}


def walk(value: object) -> Iterator[object]:
    """`value` and everything inside its specs, lists and dicts."""
    yield value
    if isinstance(value, Spec):
        value = field_values(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from walk(item)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `value` with `change` applied to everything that is not a spec, list or dict."""
    if isinstance(value, Spec):
        return value.replace(**map_leaves(field_values(value), change))
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_leaves(item, change) for item in value)
    return change(value)
