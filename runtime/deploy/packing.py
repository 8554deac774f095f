"""Writing a model folder: weights as safetensors, the search with its files, and a card."""

import ast
import importlib.util
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from runtime import specs
from runtime.deploy.carrying import copy_files, pack_search
from runtime.deploy.model_card import Card, Facts, render_card
from runtime.deploy.model_folder import CARD, CODE, FORMAT_VERSION, MANIFEST, WEIGHTS
from runtime.deploy.standalone import load_standalone
from runtime.errors import MeropeError
from runtime.formats.atomic import write_json, write_text
from runtime.formats.checkpoint import write_safetensors
from runtime.models.base import Model
from runtime.models.description import ModelDef, describe_model, executes_files, named_modules
from runtime.specs._base import walk
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_OUR_PACKAGES = ("runtime", "jobs", "sisyphus")


def write_model_folder(
    folder: Path,
    checkpoint: Mapping[str, Any],
    model_def: ModelDef,
    tokenizer: Tokenizer,
    search: specs.Search | None,
    card: Card,
) -> None:
    """`folder` appears by rename, and only once the model has been loaded from what was written."""
    if search is not None:
        search.check_model(model_def)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MeropeError(f"{folder} exists already. Name a new or an empty folder.")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        partial = Path(scratch, folder.name)
        partial.mkdir()
        for name in (WEIGHTS, MANIFEST, CARD):  # a file that is carried gets none of these names
            (partial / name).touch()
        description = describe_model(copy_files(model_def, partial), tokenizer)
        write_safetensors(partial / WEIGHTS, {**checkpoint, **description})
        model, _ = load_standalone(partial / WEIGHTS, torch.device("cpu"), trust_code=True)  # the caller has its spec
        _copy_code(modules := named_modules(model_def), description.get("import_paths", ()), partial / CODE)

        record = None if search is None else pack_search(search, partial)
        files = sorted(file.relative_to(partial).as_posix() for file in partial.rglob("*") if file.is_file())
        needed = [file for file in files if file not in (MANIFEST, CARD)]
        write_json(partial / MANIFEST, {"version": FORMAT_VERSION, "files": needed, "search": record})
        recognizes = isinstance(model_def, specs.Ref) or bool({"search", "lexicon_search"} & model_def.abilities())
        facts = Facts(
            _facts(model, model_def, tokenizer, search), bool(modules) or executes_files(model_def), recognizes
        )
        write_text(partial / CARD, render_card(card, facts))
        os.replace(partial, folder)
    log.info("Wrote %s: %s", folder, ", ".join(files))


def _facts(model: Model, model_def: ModelDef, tokenizer: Tokenizer, search: specs.Search | None) -> dict[str, str]:
    parts = dict.fromkeys(type(part).__name__ for part in walk(model_def) if isinstance(part, specs.Spec))
    facts = {
        "Parts": ", ".join(parts),
        "Parameters": f"{sum(parameter.numel() for parameter in model.parameters()):,}",
        "Labels": f"{len(tokenizer):,} of the unit {tokenizer.unit}",
    }
    if model.sample_rate:
        facts["Audio"] = f"{model.sample_rate} Hz; other rates are converted"
    if search is not None:
        scales = ", ".join(f"{name} {scale:.3g}" for name, scale in search.all_scales().items())
        facts["Search"] = f"{type(search).__name__} with the scales {scales}; {MANIFEST} has its options"
    return facts


def _copy_code(modules: Iterable[str], roots: Iterable[str], target: Path) -> None:
    """The user's modules, and all that they import from the same folders. Installed packages are under no root."""
    waiting, done = list(modules), set(_OUR_PACKAGES)
    while waiting:
        if (module := waiting.pop()) in done or module.partition(".")[0] in _OUR_PACKAGES:
            continue
        done.add(module)
        stem = module.replace(".", "/")
        names = [(root, name) for root in roots for name in (f"{stem}/__init__.py", f"{stem}.py")]
        if found := next(((Path(root, name), name) for root, name in names if Path(root, name).is_file()), None):
            source, name = found
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target / name)
            waiting += _imports(source, package=".".join(Path(name).parent.parts))
        if parent := module.rpartition(".")[0]:
            waiting.append(parent)


def _imports(file: Path, package: str) -> Iterator[str]:
    """The names that may be modules."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
