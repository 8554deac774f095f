"""The keys of config files, one class for each task. A key that means what a RETURNN key means has its name."""

import importlib
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self, TypeAlias, TypeVar

from runtime.errors import suggestion
from runtime.specs._base import Spec, field_defaults, field_types, field_values
from runtime.specs._types import File, Range, SpecError, coerce

_T = TypeVar("_T")
Unhashed: TypeAlias = Annotated[_T, "unhashed"]
"""Marks a key that no result depends on. It can be set with a job's `set_options`, and stays out of its id."""


class Config(Spec):
    """Subclass as `class TrainConfig(Config, task="train", builds="runtime.tasks.train:run")`.

    `builds` names the function that is called with the config. Only a running task imports it.
    """

    task: ClassVar[str]

    log: Unhashed[Sequence[File] | File] = ()
    """Files that get a copy of the log. In the config of a task with a model, "$date" in a name is filled in."""
    log_verbosity: Unhashed[Annotated[int, Range(at_least=0, below=6)]] = 3
    """0 errors, 1 warnings, 2 and 3 progress, 4 and 5 details."""
    import_paths: Sequence[File] = ()
    """Folders in which the modules of a `Ref` or of a `builds` are looked for."""
    kinds: Sequence[str] | None = None
    """The versions of the specs that a job wrote this config with, such as "conformer/1"."""
    provenance: File | None = None
    """A JSON file in which the run notes its device, threads and kernels."""

    def __init_subclass__(cls, task: str = "", builds: str = "") -> None:
        super().__init_subclass__(kind=task, builds=builds)
        cls.task = task
        if task:
            _CONFIGS[task] = cls

    def as_keys(self) -> dict[str, Any]:
        """What a config file assigns."""
        return {"task": self.task, **field_values(self)}

    @classmethod
    def key_types(cls) -> dict[str, Any]:
        """The keys that a file may set: the fields, and any that `from_keys` translates."""
        return field_types(cls)

    @classmethod
    def absent_keys(cls, given: Collection[str]) -> list[str]:
        return [key for key in field_types(cls) if key not in given and key not in field_defaults(cls)]

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> Self:
        return cls(**keys)


class DeviceConfig(Config):
    """A task that runs a model."""

    device: Unhashed[str] = "auto"
    """ "auto" takes a GPU if there is one. Otherwise "cpu", "gpu", "cuda" or "cuda:1"."""


_CONFIGS: dict[str, type[Config]] = {}


def config_classes() -> dict[str, type[Config]]:
    """The config class of each of our tasks, and of those that a config file has imported."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _CONFIGS


def unhashed_keys(cls: type) -> dict[str, Any]:
    """The type of each field that is marked `Unhashed`."""
    return {key: hint for key, hint in field_types(cls).items() if "unhashed" in getattr(hint, "__metadata__", ())}


def unhashed_options(hints: Mapping[str, Any], options: Mapping[str, object]) -> dict[str, Any]:
    """`options`, coerced. Each must be one of `hints`, which come from `unhashed_keys`."""
    for key in options:
        if key not in hints:
            raise SpecError(f"{key!r} is no option that can be set without changing the id. {suggestion(key, hints)}")
    return {key: coerce(value, hints[key], key) for key, value in options.items()}
