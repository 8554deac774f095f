"""From config files to the validated config of one task."""

import ast
import os
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runtime.errors import suggestion
from runtime.file_cache import cf
from runtime.specs import SpecError
from runtime.specs._base import field_types
from runtime.specs.configs import Config, config_classes


def load_config(files: Sequence[str | os.PathLike[str]]) -> Config:
    """Execute the files in one namespace and check the result against the keys of its task."""
    namespace: dict[str, Any] = {"cf": cf}
    helpers: set[str] = set()
    for file in files:
        if not os.path.isfile(file):
            raise SpecError(f"There is no config file {file}")
        tree = ast.parse(Path(file).read_bytes(), os.fspath(file))
        helpers |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is ast.Load}
        namespace["__file__"] = os.path.abspath(file)
        exec(compile(tree, file, "exec"), namespace)
    classes = config_classes()
    task = namespace.pop("task", "train")
    if task not in classes:
        raise SpecError(f"There is no task {task!r}. {suggestion(str(task), classes)}")
    keys = field_types(classes[task])
    for name, value in namespace.items():
        is_helper = name in helpers or name.startswith("_") or callable(value) or isinstance(value, types.ModuleType)
        if name not in keys and not is_helper:
            raise SpecError(f"The task {task!r} has no key {name!r}. {suggestion(name, keys)}")
    return classes[task](**{key: namespace[key] for key in keys if key in namespace})
