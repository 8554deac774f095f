"""Writing a job's config file, in the worker, where its inputs have their values."""

import os
import secrets
from typing import Any

from runtime.specs._base import map_leaves
from runtime.specs._render import render_config
from runtime.specs._types import is_deferred, is_manager_path
from runtime.specs.configs import Config
from sisyphus import tk


def resolve(value: Any) -> Any:
    """`value` with each path as an absolute name and each Variable as its value. Specs are validated again."""
    return map_leaves(value, _resolve_leaf)


def _resolve_leaf(leaf: Any) -> Any:
    if is_manager_path(leaf):
        return leaf.get_cached_path()
    return leaf.get() if is_deferred(leaf) else leaf


def write_config(path: tk.Path, config: Config) -> None:
    write_text(path, render_config(resolve(config)))


def write_text(path: tk.Path, text: str) -> None:
    """Write by rename, since the tasks of an array may all write the same file."""
    partial = f"{path.get_path()}.partial-{secrets.token_hex(4)}"
    with open(partial, "w", encoding="utf-8") as stream:
        stream.write(text)
    os.replace(partial, path.get_path())
