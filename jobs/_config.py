"""Writing a job's config file, in the worker, where its inputs have their values."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runtime.specs._base import map_leaves
from runtime.specs._render import render_config
from runtime.specs._types import coerce, is_deferred, is_manager_path
from runtime.specs.configs import Config
from runtime.specs.configs.function import FunctionConfig
from sisyphus import tk


def resolve(value: Any) -> Any:
    """`value` with each path as an absolute name and each Variable as its value. Specs are validated again."""
    return map_leaves(value, _resolve_leaf)


def _resolve_leaf(leaf: Any) -> Any:
    if is_manager_path(leaf):
        return leaf.get_cached_path()
    return leaf.get() if is_deferred(leaf) else leaf


def resolve_arguments(config: FunctionConfig, types: Mapping[str, Any]) -> FunctionConfig:
    """Like `resolve`, but files stay paths. The values of Variables are checked against the `types` of the job."""
    arguments = {name: _resolve_to_paths(value) for name, value in config.function_arguments.items()}
    checked = {name: coerce(value, types[name], name) for name, value in arguments.items() if name in types}
    return config.replace(function_arguments=arguments | checked)


def _resolve_to_paths(value: Any) -> Any:
    """A spec is resolved as for any other task."""
    if isinstance(value, dict):
        return {key: _resolve_to_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_resolve_to_paths, value))
    return Path(value.get_cached_path()) if is_manager_path(value) else resolve(value)


def write_config(path: tk.Path, config: Config) -> None:
    write_text(path, render_config(resolve(config)))


def write_text(path: tk.Path, text: str) -> None:
    """Write by rename, since the tasks of an array may all write the same file."""
    partial = f"{path.get_path()}.partial-{secrets.token_hex(4)}"
    with open(partial, "w", encoding="utf-8") as stream:
        stream.write(text)
    os.replace(partial, path.get_path())
