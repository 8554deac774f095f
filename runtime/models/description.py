"""What a checkpoint says of its model, so that it can be used without any other file, and reading that back."""

import ast
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from runtime import specs
from runtime.errors import DataError, MeropeError
from runtime.formats.text import FilePath
from runtime.specs._base import is_ours, walk
from runtime.specs._kinds import as_recorded, kinds_in
from runtime.specs._render import class_names, render
from runtime.specs.ref import code_of, import_target
from runtime.text.tokenizer import Tokenizer

ModelDef = specs.ModelDef | specs.Ref


def describe_model(model_def: ModelDef, tokenizer: Tokenizer) -> dict[str, Any]:
    about = {"tokenizer": tokenizer.state(), "fingerprint": tokenizer.fingerprint} if len(tokenizer) else {}
    if any(map(callable, walk(model_def))):  # the functions of a config cannot be written down
        return about
    names = class_names(model_def)
    about |= {"model_def": render(model_def, names=names), "kinds": kinds_in(model_def)}
    classes = {name: f"{cls.__module__}:{cls.__name__}" for cls, name in names.items() if not is_ours(cls)}
    if code := [*classes.values(), *_users_code(model_def)]:
        about |= {"spec_classes": classes, "import_paths": _folders_of(code)}
    return about


def read_model_def(checkpoint: Mapping[str, Any], file: FilePath, trust_code: bool) -> ModelDef:
    """Only with `trust_code` is a module imported that the checkpoint names."""
    if not isinstance(checkpoint.get("model_def"), str):
        raise DataError(
            f"{file} does not say what model it is of: it comes from RETURNN, or from a config's get_model. "
            "Use it through that config, with merope run."
        )

    def admit(code: list[str]) -> None:
        if code and not trust_code:
            raise MeropeError(f"{file} would call {', '.join(code)}. If you trust it, add --trust-code.")
        for target in code:
            _make_importable(target, file, checkpoint.get("import_paths", ()))

    classes = checkpoint.get("spec_classes", {})
    admit(list(classes.values()))
    model_def = parse_model_def(checkpoint["model_def"], file, {name: import_target(x) for name, x in classes.items()})
    admit(_users_code(model_def))
    return as_recorded(model_def, checkpoint.get("kinds"), str(file))


def _users_code(model_def: ModelDef) -> list[str]:
    parts = [part for part in walk(model_def) if isinstance(part, specs.Spec)]
    return [code_of(part) for part in parts if isinstance(part, specs.Ref) or (part.builds and not is_ours(type(part)))]


def _folders_of(code: Iterable[str]) -> list[str]:
    """The folders that the modules are imported from. An installed package needs none."""
    folders = []
    for module in dict.fromkeys(target.partition(":")[0] for target in code):
        if (found := importlib.util.find_spec(module)) and found.has_location and found.origin:
            depth = module.count(".") + (found.submodule_search_locations is not None)
            folders.append(str(Path(found.origin).absolute().parents[depth]))
    return [folder for folder in dict.fromkeys(folders) if folder != sysconfig.get_path("purelib")]


def _make_importable(target: str, file: FilePath, recorded: Iterable[str]) -> None:
    """From the setup that holds the checkpoint, else from where it was trained, else from the current folder."""
    setups = [folder for folder in Path(file).resolve().parents if (folder / "settings.py").is_file()]
    candidates = [*(path for setup in setups for path in (setup, setup / "recipe")), *map(Path, recorded), Path.cwd()]
    module = target.partition(":")[0].replace(".", os.sep)
    for folder in candidates:
        if (folder / f"{module}.py").is_file() or (folder / module / "__init__.py").is_file():
            sys.path.insert(0, str(folder))
            return


def parse_model_def(text: str, source: FilePath, classes: Mapping[str, object] | None = None) -> ModelDef:
    """The inverse of rendering. Nothing is executed: the text may hold only literals, our specs and `classes`."""
    known = {**{name: getattr(specs, name) for name in specs.__all__}, **(classes or {})}
    try:
        model_def = _value(ast.parse(text, mode="eval").body, known)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise DataError(f"{source}: its model_def cannot be read ({error}). Is it from a newer Merope?") from None
    if not isinstance(model_def, ModelDef):
        raise DataError(f"{source}: its model_def is no model")
    return model_def


def _value(node: ast.expr | None, known: Mapping[str, Any]) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            cls = float if name == "float" else known.get(name)
            if not (isinstance(cls, type) and issubclass(cls, float | specs.Spec)):
                raise ValueError(f"{name} is no spec")
            options: dict[str, Any] = {}
            for keyword in node.keywords:
                value = _value(keyword.value, known)
                options |= {keyword.arg: value} if keyword.arg else value
            return cls(*(_value(argument, known) for argument in node.args), **options)
        case ast.List():
            return [_value(item, known) for item in node.elts]
        case ast.Tuple():
            return tuple(_value(item, known) for item in node.elts)
        case ast.Dict():
            return {_value(key, known): _value(item, known) for key, item in zip(node.keys, node.values, strict=True)}
        case None:
            raise ValueError("a dict is unpacked")
    return ast.literal_eval(node)
