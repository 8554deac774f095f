"""Configs that were written for something else, and what to tell their authors."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from runtime.specs import SpecError
from runtime.specs.configs.function import names_function

_FRAMEWORKS = {"tensorflow": "TensorFlow", "theano": "Theano", "jax": "JAX"}
_OLD_MODULES = {"TFUtil": "tensorflow", "TFNetwork": "tensorflow", "TheanoUtil": "theano"}


def refuse_other_backends(values: Mapping[str, Any], file: str) -> None:
    if names_function(values.get("task")):  # whose arguments may have any name
        return
    backend = values.get("backend")
    for key, name in _FRAMEWORKS.items():
        if values.get(f"use_{key}") or str(backend).startswith(key):
            raise _other_framework(file, name)
    if isinstance(values.get("network"), dict) and "get_model" not in values and "model_def" not in values:
        raise _other_framework(file, "TensorFlow or Theano")
    if "get_network" in values and "get_model" not in values:
        raise _other_framework(file, "TensorFlow")


def refuse_other_imports(tree: ast.Module, file: str) -> None:
    """Before anything runs, since an import that fails would hide what is really wrong."""
    refuse_other_backends(dict(_plain_assignments(tree)), file)
    for name in imported_names(tree):
        package = name.partition(".")[0]
        if (framework := _OLD_MODULES.get(package, package)) in ("tensorflow", "theano"):
            raise _other_framework(file, _FRAMEWORKS[framework])


def refuse_line_format(text: str, file: str) -> None:
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    if not file.endswith(".py") and lines and all(re.fullmatch(r"\w+[ \t]+[^=\s].*", line) for line in lines):
        raise SpecError(f"{file} has the `key value` lines of RETURNN's Theano days. Write it as Python or as JSON.")


def _other_framework(file: str, name: str) -> SpecError:
    return SpecError(
        f"{file} is a {name} config, and Merope runs PyTorch only. "
        "Describe the network with model_def, or write get_model and train_step in PyTorch."
    )


def _plain_assignments(tree: ast.Module) -> Iterator[tuple[str, Any]]:
    """The keys that tell a backend, as far as they can be seen without running the file."""
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value)):
                yield name, value
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                yield name, {} if isinstance(value, ast.Dict) else None
            case ast.FunctionDef(name=name):
                yield name, None
            case ast.ImportFrom(names=aliases):
                yield from ((alias.asname or alias.name, None) for alias in aliases)


def imported_names(tree: ast.Module) -> Iterator[str]:
    """In full, such as "returnn.tensor.Dim"."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module or ''}.{alias.name}" for alias in node.names)
