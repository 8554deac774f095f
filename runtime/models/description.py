"""What a checkpoint says of its model, so that it can be used without any other file, and reading that back."""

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
from runtime.specs._files import without_passing_files
from runtime.specs._kinds import as_recorded, kinds_in
from runtime.specs._parse import parse_spec
from runtime.specs._render import class_names, render
from runtime.specs.ref import code_of, import_target
from runtime.text.tokenizer import Tokenizer

ModelDef = specs.ModelDef | specs.Ref


def describe_model(model_def: ModelDef, tokenizer: Tokenizer) -> dict[str, Any]:
    about = {"tokenizer": tokenizer.state(), "fingerprint": tokenizer.fingerprint} if len(tokenizer) else {}
    if any(map(callable, walk(model_def))):  # the functions of a config cannot be written down
        return about
    model_def = without_passing_files(model_def)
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
            f"{file} does not say what model it is of. If it comes from RETURNN, or from a config's get_model, "
            "use it through that config, with merope run. "
            "A model of transformers comes in through ImportCtcModel or ImportWhisper."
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
    if executes_files(model_def) and not trust_code:
        raise MeropeError(f"{file} would run the config files that it names. If you trust it, add --trust-code.")
    return as_recorded(model_def, checkpoint.get("kinds"), str(file))


def executes_files(model_def: ModelDef) -> bool:
    return any(isinstance(part, specs.Spec) and part.executes_files for part in walk(model_def))


def named_modules(model_def: ModelDef) -> list[str]:
    """Those that are not ours, of its specs and of their code."""
    classes = [cls.__module__ for cls in class_names(model_def) if not is_ours(cls)]
    return list(dict.fromkeys([*classes, *(target.partition(":")[0] for target in _users_code(model_def))]))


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
    """From its model folder, the setup that holds the checkpoint, where it was trained, or the current folder."""
    setups = [folder for folder in Path(file).resolve().parents if (folder / "settings.py").is_file()]
    candidates = [
        Path(file).absolute().with_name("code"),
        *(path for setup in setups for path in (setup, setup / "recipe")),
        *map(Path, recorded),
        Path.cwd(),
    ]
    module = target.partition(":")[0].replace(".", os.sep)
    for folder in candidates:
        if (folder / f"{module}.py").is_file() or (folder / module / "__init__.py").is_file():
            sys.path.insert(0, str(folder))
            return


def parse_model_def(text: str, source: FilePath, classes: Mapping[str, object] | None = None) -> ModelDef:
    model_def = parse_spec(text, f"{source}: its model_def", classes)
    if not isinstance(model_def, ModelDef):
        raise DataError(f"{source}: its model_def is no model")
    return model_def
