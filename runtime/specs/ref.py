"""A reference to the user's own code."""

import importlib
import re
from collections.abc import Mapping
from typing import Any

from runtime.specs._base import Spec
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
        if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", self.target):
            raise SpecError(f'Ref needs a target like "recipe.models.mine:Net", not {self.target!r}')

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    def build(self, **given: Any) -> Any:
        """Import the target and call it with `given` and the options."""
        try:
            found: Any = importlib.import_module(self.module)
        except ModuleNotFoundError as error:
            if not (self.module + ".").startswith(f"{error.name}."):
                raise
            raise SpecError(
                f"Ref {self.target!r}: there is no module {error.name!r}. Check the spelling; "
                "a config that is run by hand lists the module's folder in import_paths."
            ) from None
        for name in self.target.partition(":")[2].split("."):
            if not hasattr(found, name):
                raise SpecError(f"Ref {self.target!r}: {found.__name__} has no {name!r}")
            found = getattr(found, name)
        return found(**given, **self.options)
