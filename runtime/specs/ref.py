"""A reference to the user's own code."""

import importlib
from collections.abc import Mapping
from typing import Any

from runtime.specs._base import TARGET, Spec
from runtime.specs._types import SpecError


class Ref(Spec, kind="ref/1"):
    """Your own class or function, as `Ref("recipe.models.mine:Net", version=1, dim=256)`.

    The name, the version and the options are hashed; the source text is not. Raise `version` when an edit should
    rerun the jobs that use the code. The module is imported only when a job runs.
    """

    target: str
    version: int
    options: Mapping[str, Any]

    def __init__(self, target: str, /, *, version: int, **options: Any) -> None:
        Spec.__init__(self, target=target, version=version, options=options)

    def validate(self) -> None:
        if not TARGET.fullmatch(self.target):
            raise SpecError(f'Ref needs a target like "recipe.models.mine:Net", not {self.target!r}')

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    def build(self, **given: Any) -> Any:
        """Import the target and call it with `given` and the options."""
        return import_target(self.target)(**given, **self.options)


def import_target(target: str) -> Any:
    """What "module:name" stands for."""
    module, _, names = target.partition(":")
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not (module + ".").startswith(f"{error.name}."):
            raise
        raise SpecError(
            f"{target!r}: there is no module {error.name!r}. Check the spelling; "
            "a config that is run by hand lists the module's folder in import_paths."
        ) from None
    for name in names.split("."):
        if not hasattr(found, name):
            raise SpecError(f"{target!r}: {found.__name__} has no {name!r}")
        found = getattr(found, name)
    return found


def code_of(spec: Spec) -> str:
    """The "module:name" that is built for a Ref or for any other spec. Empty if the spec is mere data."""
    return spec.target if isinstance(spec, Ref) else spec.builds


def require_code(spec: Spec) -> str:
    """`code_of(spec)`, for a spec that fills a slot."""
    if not (target := code_of(spec)):
        name = type(spec).__name__
        raise SpecError(f'{name} names no code. Declare it as class {name}(..., kind="...", builds="module:Class").')
    return target
