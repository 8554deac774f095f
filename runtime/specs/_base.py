"""The base of all options: frozen, keyword-only dataclasses that are validated on construction."""

import dataclasses
import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self, dataclass_transform

from runtime.errors import suggestion
from runtime.specs._released import FIELDS_OF_0_1_0
from runtime.specs._types import SpecError, UnknownClass, coerce, is_deferred, is_manager_path

TARGET = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
"""How code is named without importing it."""

KINDS: dict[str, type] = {}
"""The class of each kind, of specs and of jobs, as far as it has been imported."""


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
class Spec:
    """Subclass as `class Mixer(Encoder, kind="lab-mixer/1", builds="recipe.mixer_net:Mixer")`.

    `kind` stands for the class in job ids. Its version goes up when the same options give other results.
    A class without one is abstract. Defaults never change, since job ids leave them out.
    `builds` names the code, which only a running task imports. A subclass inherits it.
    """

    kind: ClassVar[str] = ""
    """Its name and version, such as "conformer/1"."""
    builds: ClassVar[str] = ""
    """Its code, as "module:name"."""
    passing_files: ClassVar[tuple[str, ...]] = ()
    """Fields whose files a trained model does not need. Checkpoints, model folders and exports hold None for them."""
    executes_files: ClassVar[bool] = False
    """Whether building it runs a file that it names. A checkpoint with such a spec needs --trust-code."""
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, kind: str = "", builds: str = "") -> None:
        if builds and not TARGET.fullmatch(builds):
            raise SpecError(f'{cls.__name__} needs builds="module:name", such as "recipe.net:Net", not {builds!r}')
        cls.kind = kind
        if builds:
            cls.builds = builds
        dataclasses.dataclass(cls, frozen=True, kw_only=True, init=False)
        if kind:
            claim_kind(cls, kind)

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
            raise UnknownClass(
                f'{where} needs a known "class", not {fields.get("class")!r}. {suggestion(name, classes)}'
            )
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

    def __sis_state__(self) -> dict[str, Any]:
        """What a plain Job hashes. 0.1.0 hashed every field, so a later one counts only if it is not its default."""
        cls: type = type(self)
        always, defaults = _always_hashed(cls), field_defaults(cls)
        state = {
            name: value
            for name, value in vars(self).items()
            if name in always or name not in defaults or not _is_default(value, defaults[name])
        }
        is_released = _is_as_released(cls) and (self.kind.endswith("/1") or not is_ours(cls))
        return state if is_released else {**state, "kind": self.kind}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """A spec that an earlier version pickled gets the defaults of the fields that have come since."""
        cls: type = type(self)
        self.__dict__.update({**field_defaults(cls), **state})


def claim_kind(cls: type, kind: str) -> None:
    """Two classes of one kind would share their job ids. A module that is executed again may claim its kinds again."""
    if (other := KINDS.get(kind)) is not None and _full_name(other) != _full_name(cls):
        raise SpecError(
            f"{_full_name(cls)} has the kind {kind!r}, which {_full_name(other)} has already. "
            'Give it one of its own, such as "mylab-name/1".'
        )
    KINDS[kind] = cls


def _full_name(cls: type) -> str:
    """`recipe.x` and `x` can be one module, since recipe/ is itself a folder to import from."""
    return f"{cls.__module__.removeprefix('recipe.')}.{cls.__qualname__}"


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("runtime.")


def _is_as_released(cls: type) -> bool:
    """Whether the class may have been hashed under 0.1.0, which did not know `builds`."""
    if is_ours(cls):
        return cls.__name__ in FIELDS_OF_0_1_0
    return not any("builds" in vars(base) for base in _spec_classes(cls) if not is_ours(base))


def _spec_classes(cls: type) -> list[type]:
    """`cls` and its bases, down to Spec."""
    return [base for base in cls.__mro__ if issubclass(base, Spec)]


def _always_hashed(cls: type) -> set[str]:
    if not _is_as_released(cls):
        return set()
    return {
        name
        for base in _spec_classes(cls)
        for name in (FIELDS_OF_0_1_0.get(base.__name__, "").split() if is_ours(base) else inspect.get_annotations(base))
    }


def _is_default(value: object, default: object) -> bool:
    return not any(map(is_deferred, walk(value))) and value == default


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
