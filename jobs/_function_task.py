"""Jobs whose task is a plain function, which takes the job's fields and outputs by name."""

import dataclasses
import inspect
import pathlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

from runtime.specs import Ref, Spec, SpecError
from runtime.specs._base import TARGET, field_defaults, map_leaves, walk
from runtime.specs.configs import unhashed_keys
from runtime.specs.configs.function import OUTPUT_PREFIX, FunctionConfig, check_argument_names
from sisyphus import tk

_OF_EVERY_JOB = ("kind", "rqmt", "options", "out_config", "out_provenance")


def target_of(code: str | Callable[..., object], job_class: str) -> str:
    """The "module:name" under which the runtime imports `code`."""
    target = f"{code.__module__}:{code.__qualname__}" if inspect.isfunction(code) else str(code)
    if not TARGET.fullmatch(target) or target.startswith("__main__:"):
        raise SpecError(
            f'{job_class} needs builds="module:function", or a function from the top level of a module, not {code!r}'
        )
    return target


def check_fields(cls: Any, base: type) -> None:
    """A field must hide neither a key of the config nor a member of `base`."""
    names = [field.name for field in dataclasses.fields(cls) if field.name != "task" or cls.builds]
    outputs = [name for name in names if name.startswith(OUTPUT_PREFIX)]
    check_argument_names(names, cls.__name__, taken=[*dir(base), *_OF_EVERY_JOB, *outputs])


def refuse_unhashed(cls: type, arguments: Mapping[str, object]) -> None:
    """Equal ids give one job, which would silently keep the value of the first call."""
    defaults = field_defaults(cls)
    for name in unhashed_keys(cls):
        if name not in defaults or arguments[name] != defaults[name]:
            raise SpecError(f"{cls.__name__}.{name} is Unhashed: it needs a default, and is set with set_options.")


def output_files(job: object) -> dict[str, Any]:
    """The job's outputs that are files or Variables, or lists or dicts of them, each as the name of its file."""
    outputs = {name: value for name, value in vars(job).items() if name.startswith(OUTPUT_PREFIX)}
    return {
        name: map_leaves(value, _as_file)
        for name, value in outputs.items()
        if name not in _OF_EVERY_JOB and not any(isinstance(part, Spec) for part in walk(value))
    }


def _as_file(leaf: object) -> object:
    return pathlib.Path(leaf.get_path()) if isinstance(leaf, tk.AbstractPath) else leaf


def function_config(job_class: str, builds: str, arguments: Mapping[str, Any], device: str) -> FunctionConfig:
    """Without `builds`, the Ref in the field `task` is the function, and its options are further arguments."""
    arguments = dict(arguments)
    if not builds:
        if not isinstance(task := arguments.pop("task", None), Ref):
            raise SpecError(f'{job_class} names no task. Give it builds="module:function", or a field `task: Ref`.')
        check_argument_names(task.options, f"The task of {job_class}", taken=arguments)
        builds, arguments = task.target, {**task.options, **arguments}
    return FunctionConfig(function_target=builds, function_arguments=arguments, device=device)


def check_signature(config: FunctionConfig) -> None:
    """Now, if the function is imported anyway. Otherwise the runtime does."""
    module, _, name = config.function_target.partition(":")
    if callable(function := getattr(sys.modules.get(module), name, None)):
        config.arguments_for(function)
