"""RETURNN's keys for the model and its checkpoints, as ours. Each function changes `keys` in place."""

import logging
import os
from collections.abc import Collection, Mapping
from typing import Any

from runtime.returnn.callbacks import ForwardCallback, ForwardHooks
from runtime.returnn.extern_data import parse_extern_data, parse_templates, require_entries
from runtime.returnn.imports import is_installed
from runtime.returnn.origin import Origin
from runtime.returnn.specs import MiniModel, ReturnnModel, RfModel
from runtime.specs import Preload, SpecError, Training
from runtime.specs._types import File, PositiveInt, coerce
from runtime.specs.functions import ConfigModel
from runtime.training.selection import checkpoint_path, saved_epochs

log = logging.getLogger(__name__)

MODEL_KEYS = ("get_model", "train_step", "forward_step", "extern_data", "model_outputs")
HOOK_KEYS = ("forward_init_hook", "forward_finish_hook")


def translate_functions(keys: dict[str, Any], origin: Origin) -> None:
    given = {key: value for key in MODEL_KEYS if (value := keys.pop(key, None)) is not None}
    if not given:
        return
    if "model_def" in keys:
        raise SpecError(f"The config has a model_def, so {', '.join(given)} would have no effect. Remove one of them.")
    if origin is not Origin.MEROPE:
        given["needs_checkpoint"] = not keys.pop("allow_random_model_init", False)
    if origin is Origin.MINI_RETURNN:
        from runtime.returnn.implied_data import implied_extern_data  # h5py takes a while to import

        data = keys.get("forward_data") or keys.get("train") or keys.get("dev")
        given.update(extern_data=implied_extern_data(data), model_outputs={})
        keys["model_def"] = MiniModel(**given)
    elif _uses_their_frontend(origin):
        from runtime.returnn.rf_model import declarations

        given |= declarations(require_entries(given.get("extern_data"), "extern_data"), given.get("model_outputs"))
        given["extern_data"] = parse_extern_data(given["extern_data"])
        keys["model_def"] = RfModel(**given)
    else:
        _translate_with_our_frontend(keys, given, ConfigModel if origin is Origin.MEROPE else ReturnnModel)


def _translate_with_our_frontend(keys: dict[str, Any], given: dict[str, Any], spec: type[ConfigModel]) -> None:
    templates = given["extern_data"] = parse_extern_data(given.get("extern_data"))
    if "model_outputs" in given:
        given["model_outputs"] = parse_templates(given["model_outputs"], "model_outputs")
    if "get_model" in given:
        keys["model_def"] = spec(**given)
    vocabs = {key: template.vocab for key, template in templates.items() if template.vocab}
    if vocabs:
        keys.setdefault("vocabulary", vocabs.get("classes", next(iter(vocabs.values()))).spec.vocabulary)


def translate_callback(keys: dict[str, Any], own: Collection[str], origin: Origin) -> None:
    if origin is Origin.MINI_RETURNN:
        if "forward_output_layer" in own and "forward_callback" not in own:
            raise SpecError("This task needs outputs, and MiniReturnn's forward_step marks none. Use the task forward.")
        keys["forward_callback"] = ForwardHooks(*(keys.pop(key, None) for key in HOOK_KEYS))
        keys.pop("output_file", None)  # the hooks write it themselves
    elif keys.get("forward_callback") is not None and "forward_callback" in own:
        if _uses_their_frontend(origin):
            from runtime.returnn.rf_model import RfCallback

            keys["forward_callback"] = RfCallback(keys["forward_callback"])
        else:
            keys["forward_callback"] = ForwardCallback(keys["forward_callback"])


def _uses_their_frontend(origin: Origin) -> bool:
    return origin is Origin.RETURNN and is_installed("returnn.frontend")


def translate_load(keys: dict[str, Any], own: Collection[str]) -> None:
    """A task that uses a trained model takes `load`, or else the epoch `load_epoch` of `model`, or else the last."""
    epoch = keys.pop("load_epoch", None)
    epoch = None if epoch == -1 else coerce(epoch, PositiveInt | None, "load_epoch")
    if "num_epochs" in own and (epoch or keys.get("load")):
        raise SpecError(
            "A training takes neither load nor load_epoch: it goes on from its newest checkpoint. "
            "To start from other weights, set import_model_train_epoch1."
        )
    if "load" not in own or (name := keys.get("load") or keys.pop("model", None)) is None:
        return
    name = os.fspath(coerce(name, File, "load"))
    if epoch and os.path.isfile(name):
        raise SpecError(f"load names the file {name}, so load_epoch would have no effect. Remove one of them.")
    if epoch := epoch or (None if os.path.isfile(name) else max(saved_epochs(name), default=None)):
        keys["load"] = checkpoint_path(name, epoch)
    elif os.path.isfile(f"{name}.pt"):
        keys["load"] = f"{name}.pt"


def translate_preloads(keys: dict[str, Any], own: Collection[str]) -> None:
    """By `init_for_train`, an entry is for the start of a training (True), for all other tasks (False), or both."""
    if not isinstance(entries := keys.get("preload_from_files"), Mapping):
        return
    for_training, for_inference = {}, []
    for name, entry in entries.items():
        where, use = f"preload_from_files[{name!r}]", True
        if isinstance(entry, Mapping):
            use = entry.get("init_for_train", False)
            entry = {key: value for key, value in entry.items() if key != "init_for_train"}
        part = coerce(entry, Preload, where)
        if use not in (True, False, "always"):
            raise SpecError(f'The init_for_train of {where} must be True, False or "always", not {use!r}')
        if use == "always" and "freeze" in own:
            frozen = coerce(keys["training"], Training, "training").freeze if "training" in keys else ()
            keys["freeze"] = [*keys.get("freeze", frozen), _frozen_pattern(part, where)]
        if use:
            for_training[name] = part
        elif "preload_from_files" in own:
            log.warning("%s is not loaded by this task, since it does not set init_for_train", where)
        if use is not True:
            for_inference.append(part)
    keys["preload_from_files"] = for_training
    if for_inference and "extra_weights" in own:
        keys["extra_weights"] = [*keys.get("extra_weights", ()), *for_inference]


def _frozen_pattern(part: Preload, where: str) -> str:
    if part.ignore_missing or part.ignore_params or part.ignore_params_prefixes or part.var_name_mapping:
        raise SpecError(f'{where}: "always" freezes all below a prefix. For less, set init_for_train=True and freeze.')
    return f"{part.prefix}*"
