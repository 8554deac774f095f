"""Configs with `task = "module:function"` or `task = Ref(...)`."""

import inspect
from typing import Any

from runtime.config.files import ConfigFiles
from runtime.specs import Ref
from runtime.specs._base import field_types
from runtime.specs.configs.function import FunctionConfig
from runtime.tasks import extend_module_search, import_quickly


def gather_arguments(task: Ref, keys: dict[str, Any], source: ConfigFiles) -> None:
    """Replace the function's arguments among `keys` by the fields of a FunctionConfig."""
    common = FunctionConfig(
        function_target=task.target, function_arguments={}, import_paths=keys.get("import_paths", ())
    )
    extend_module_search(common)
    function = import_quickly(task.target)
    parameters = inspect.signature(function).parameters
    names = [
        name
        for name, value in keys.items()
        if name not in field_types(FunctionConfig)
        and (name in parameters or not (source.is_read(name) or callable(value)))
    ]
    arguments = {**task.options, **{name: keys.pop(name) for name in names}}
    common.replace(function_arguments=arguments).arguments_for(function)  # so that --check finds a misfit too
    keys.update(function_target=task.target, function_arguments=arguments)
