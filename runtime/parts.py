"""The one way from a spec to its code."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from runtime.specs import Ref, Spec, SpecError
from runtime.specs.ref import code_of, import_target, require_code

Part = TypeVar("Part")


def build_part(
    spec: Spec,
    protocol: Callable[..., Part],
    supplied: Mapping[str, object] | None = None,
    offered: Mapping[str, object] | None = None,
) -> Part:
    """Build `spec`, and refuse the result unless it has all that `protocol` declares.

    `supplied` is what the slot gives each part: a spec's class takes it after the spec, and a Ref's target by keyword
    beside its options. Of `offered`, a part gets what its signature names.
    """
    part = construct(spec, supplied or {}, offered or {})
    require_members(part, protocol, f"{code_of(spec)} is no {protocol.__name__}")
    return part


def construct(spec: Spec, supplied: Mapping[str, object], offered: Mapping[str, object]) -> Any:
    """As `build_part`, without the check."""
    target = require_code(spec)
    code = import_target(target)
    if isinstance(spec, Ref):
        positional, keywords = [], {**supplied, **spec.options}
    else:
        positional, keywords = [spec, *supplied.values()], {}
    try:
        signature = inspect.signature(code)
    except ValueError:  # native code may have none
        return code(*positional, **keywords)
    keywords = {key: value for key, value in offered.items() if key in signature.parameters} | keywords
    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        arguments = [*(["spec", *supplied] if positional else []), *(f"{key}=..." for key in keywords)]
        raise SpecError(f"{target} is called with ({', '.join(arguments)}), which does not fit: {error}") from None
    return code(*positional, **keywords)


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    """Call a user's function with those of the keywords that it takes."""
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        offered = {name: value for name, value in offered.items() if name in parameters}
    return function(**offered)


def require_members(part: object, protocol: Any, finding: str) -> None:
    if absent := [name for name in _members(protocol) if not hasattr(part, name)]:
        raise SpecError(f"{finding}: it lacks {' and '.join(absent)}. See Merope's docs/parts.md.")


def _members(protocol: type) -> list[str]:
    """The public attributes and methods that the protocol and its bases declare, and `__call__`."""
    bases = [base for base in reversed(protocol.__mro__) if base.__module__ not in ("builtins", "typing")]
    names = (name for base in bases for name in (*inspect.get_annotations(base), *vars(base)))
    return [name for name in dict.fromkeys(names) if name == "__call__" or not name.startswith("_")]
