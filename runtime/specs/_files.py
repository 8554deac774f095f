"""The files that specs name, for when a spec leaves the machine on which it was made."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from runtime.specs._base import Spec, field_values
from runtime.specs.ref import Ref


def map_specs(value: Any, change: Callable[[Spec], Spec]) -> Any:
    """A copy of `value` with `change` applied to each spec, the inner ones first."""
    if isinstance(value, Spec):
        return change(value.replace(**map_specs(field_values(value), change)))
    if isinstance(value, dict):
        return {key: map_specs(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_specs(item, change) for item in value)
    return value


def without_passing_files(value: Any) -> Any:
    """Without the fields that specs list as their `passing_files`."""
    return map_specs(value, lambda spec: spec.replace(**dict.fromkeys(spec.passing_files)))


def map_files(value: Any, change: Callable[[Spec, str, Path], Path]) -> Any:
    """A copy of `value` in which each path is `change(spec, field, path)`. A Ref's options have no types, and stay."""

    def in_spec(spec: Spec) -> Spec:
        if isinstance(spec, Ref):
            return spec
        return spec.replace(**{name: in_field(spec, name, item) for name, item in field_values(spec).items()})

    def in_field(spec: Spec, name: str, item: Any) -> Any:
        if isinstance(item, dict):
            return {key: in_field(spec, name, each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(in_field(spec, name, each) for each in item)
        return change(spec, name, item) if isinstance(item, Path) else item

    return map_specs(value, in_spec)
