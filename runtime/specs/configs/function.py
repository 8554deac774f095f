"""The config of a task that is a plain function: its keys are the function's arguments."""

import inspect
import keyword
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from runtime.errors import suggestion
from runtime.specs._base import TARGET, field_types, field_values
from runtime.specs._types import SpecError
from runtime.specs.configs import DeviceConfig

OUTPUT_PREFIX = "out_"
_NAMES_IN_EVERY_CONFIG = ("task", "config", "cf")


class FunctionConfig(DeviceConfig, task="function", builds="runtime.tasks.function:run"):
    """What `task = "module:function"` comes to."""

    function_target: str
    function_arguments: Mapping[str, object]

    def validate(self) -> None:
        if not names_function(self.function_target):
            raise SpecError(f"The task {self.function_target} must be in a module of another name, as under recipe/.")
        check_argument_names(self.function_arguments, self.function_target)

    def as_keys(self) -> dict[str, Any]:
        keys = field_values(self)
        return {"task": keys.pop("function_target"), **keys.pop("function_arguments"), **keys}

    def arguments_for(self, function: Callable[..., object]) -> dict[str, object]:
        """It must take every argument, but gets only the outputs that it names. `device` is added when it runs."""
        parameters = inspect.signature(function).parameters.values()
        named = {each.name: each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        given = self.function_arguments
        for name in given:
            if not (name in named or takes_any or name.startswith(OUTPUT_PREFIX)):
                raise SpecError(f"The task {self.function_target} has no argument {name!r}. {suggestion(name, named)}")
        for name, parameter in named.items():
            if name not in given and name != "device" and parameter.default is parameter.empty:
                raise SpecError(
                    f"The task {self.function_target} needs a value for {name}, but gets {', '.join(given) or 'none'}"
                )
        return {name: value for name, value in given.items() if name in named or takes_any}


def names_function(task: object) -> bool:
    """Whether the key `task` is "module:function". "config:NAME" means a function of the config file instead."""
    return isinstance(task, str) and bool(TARGET.fullmatch(task)) and not task.startswith("config:")


def check_argument_names(names: Iterable[str], owner: str, taken: Iterable[str] = ()) -> None:
    """Each becomes a key of a config file, beside the keys of all tasks."""
    reserved = {*field_types(FunctionConfig), *_NAMES_IN_EVERY_CONFIG, *taken}
    for name in names:
        if name in reserved or name.startswith("_") or not name.isidentifier() or keyword.iskeyword(name):
            raise SpecError(f"{owner} cannot have an argument named {name!r}, which has another meaning. Rename it.")
