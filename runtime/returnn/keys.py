"""From what a RETURNN user writes to the keys of our configs. No key of RETURNN's is dropped without a word."""

import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from runtime.returnn import data_keys, model_keys, training_keys
from runtime.returnn.imports import is_installed
from runtime.returnn.origin import Origin
from runtime.specs import SpecError
from runtime.specs._types import coerce
from runtime.specs.configs.tools import Service

log = logging.getLogger(__name__)

RENAMED = {
    "batch_size_train": "batch_size",
    "forward_batch_size": "batch_size",
    "gradient_clip_norm": "gradient_clip_global_norm",
    "num_workers_per_gpu": "num_workers",
    "torch_amp_options": "torch_amp",
    "search_output_file": "output_best",
    "watch_memory": "torch_log_memory_usage",
}
"""Their key and ours."""

WITHOUT_EFFECT = (
    "allow_missing_optimizer_checkpoint",
    "apply_cleanup_old_models_to_optim_states",
    "batch_drop_last",
    "batch_size_dev",
    "behavior_version",
    "cache_size",
    "calculate_exp_loss",
    "debug_mode",
    "debug_print_layer_output_shape",
    "debug_print_layer_output_template",
    "forward_auto_split_batch_on_oom",
    "forward_use_search",
    "gradient_clip_norm_invalid_gradient_threshold",
    "log_format",
    "log_grad_norm",
    "multiprocessing",
    "need_data",
    "num_inputs",
    "num_outputs",
    "patch_atfork",
    "reset_dev_memory_caches",
    "save_interval",
    "search_do_eval",
    "sort_dataset",
    "stop_for_resubmission_safety_factor",
    "stop_for_resubmission_when_low_time_left",
    "tensorboard_opts",
    "tf_log_dir",
    "tf_log_memory_usage",
    "tf_session_opts",
    "torch_cuda_graph",
    "torch_profile",
    "torch_watch_stall",
    "update_on_device",
    "use_lovely_tensors",
    "use_train_proc_manager",
    "wandb_opts",
)
"""These only earn a warning. No weight depends on them, except that an epoch's last batch is never dropped."""

FIXED: dict[str, tuple[tuple[object, ...], str]] = {
    "backend": (("torch", None), "Merope runs PyTorch only"),
    "chunking_options": ((None, {}), "use chunking"),
    "context_window": ((None,), "give it to the dataset"),
    "CustomEngine": ((None,), "Merope's trainer takes the place of the engine"),
    "decouple_constraints": ((True,), "use the optimizer adamw"),
    "default_float_dtype": (("float32", None), "use torch_amp"),
    "epoch_end": ((None,), "do that work in train_step, or in a task config:NAME"),
    "epoch_start": ((None,), "train_step can read get_run_ctx().epoch"),
    "gradient_noise": ((0, None), "add the noise in a hook of your model"),
    "learning_rate_growth": ((1, None), "remove it"),
    "load_ignore_missing_vars": ((False, None), "use preload_from_files with ignore_missing"),
    "load_model_post_hooks": ((None, []), "use preload_from_files with var_name_mapping"),
    "newbob_learning_rate_growth": ((1, None), "remove it"),
    "newbob_relative_error_div_by_old": ((False, None), "remove it"),
    "num_allowed_consec_invalid_gradient_steps": ((0, None), "remove it"),
    "online_shuffle_batches": ((None,), "use the seq_ordering laplace"),
    "packed_tensors": ((False, None), "remove it"),
    "pretrain": ((None,), "train in stages, with import_model_train_epoch1"),
    "start_batch": (("auto", None), "a training goes on from its newest checkpoint"),
    "start_epoch": (("auto", None), "a training goes on from its newest checkpoint"),
    "startup_callback": ((None,), "call it at the end of the file"),
    "use_dummy_datasets": ((False, None), "use merope run --check"),
    "use_tensorflow": ((False, None), "Merope runs PyTorch only"),
    "window": ((1, None), "stack frames in the model"),
}
"""The only values that these can have, and what to do instead of another."""

TRANSLATED = (
    *RENAMED,
    *model_keys.MODEL_KEYS,
    *training_keys.SCHEDULE_KEYS,
    *("eval", "grad_scaler", "load_epoch", "search_data", "torch_dataloader_opts", "torch_distributed"),
    *("min_chunk_size", "packed_batch_size", "stop_on_nonfinite_train_score", "torch_batching", "use_horovod"),
    *model_keys.HOOK_KEYS,
    "web_server_port",
)
_LIMITS = ("max_seq_length", "max_seqs")
_UNSET_BY_NONE = (
    *_LIMITS,
    *("accum_grad_multiple_step", "batch_size", "batching", "device", "eval_datasets", "log", "log_verbosity"),
    *("min_seq_length", "preload_from_files", "random_seed"),
)


def translate(keys: dict[str, Any], own: Mapping[str, Any], origin: Origin) -> None:
    """Change `keys` in place. `own` are those of the task that runs."""
    _remove_unsupported(keys, origin)
    skips_gradients = origin is Origin.MINI_RETURNN and bool(keys.get("gradient_clip_norm"))
    if origin is Origin.RETURNN:
        _remove_keys_of_the_fork(keys)
    for key in _UNSET_BY_NONE:
        if key in keys and (keys[key] is None or (key in _LIMITS and keys[key] == math.inf)):
            del keys[key]
            if key == "max_seqs" and "training" in own:  # whatever a `training` says
                keys[key] = -1
    for theirs, ours in RENAMED.items():
        value = keys.pop(theirs, None)
        is_set = value is not None if theirs == "num_workers_per_gpu" else bool(value)
        if is_set and not (theirs == "forward_batch_size" and "load" not in own):
            keys[ours] = value
    if allocation := keys.pop("PYTORCH_CUDA_ALLOC_CONF", None):
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = allocation
    _translate_cleanup(keys, origin)
    _translate_log(keys)
    if (port := keys.pop("web_server_port", None)) is not None:
        keys["service"] = coerce(keys.get("service", {}), Service, "service").replace(port=port)
    data_keys.translate_datasets(keys, own, origin)
    model_keys.translate_callback(keys, own, origin)
    model_keys.translate_functions(keys, origin)
    model_keys.translate_load(keys, own)
    model_keys.translate_preloads(keys, own)
    data_keys.translate_batches(keys, own, origin)
    training_keys.translate_optimizer(keys, origin)
    training_keys.translate_schedule(keys)
    training_keys.translate_updates(keys, origin)
    training_keys.translate_skipping(keys, own, skips_gradients)


def _translate_cleanup(keys: dict[str, Any], origin: Origin) -> None:
    if (rule := keys.pop("cleanup_old_models", None)) is None or rule is False:
        return
    rule = {} if rule is True else rule
    if isinstance(rule, Mapping) and isinstance(rule.get("keep"), set | frozenset):
        rule = {**rule, "keep": sorted(rule["keep"])}
    if isinstance(rule, Mapping) and origin is Origin.MINI_RETURNN:  # which has no milestones
        rule = {"keep": [], **rule}
    keys["cleanup_old_models"] = rule


def _translate_log(keys: dict[str, Any]) -> None:
    if isinstance(targets := keys.get("log"), list | tuple | str):
        files = [target for target in ([targets] if isinstance(targets, str) else targets) if target != "stdout"]
        now = time.strftime("%Y-%m-%d-%H-%M-%S", time.gmtime())
        keys["log"] = [file.replace("$date", now) if isinstance(file, str) else file for file in files]
    if isinstance(levels := keys.get("log_verbosity"), list | tuple) and levels:  # one for each target
        keys["log_verbosity"] = max(coerce(levels, Sequence[int], "log_verbosity"))


def _remove_keys_of_the_fork(keys: dict[str, Any]) -> None:
    """RETURNN passes over these, so they must not change its results here."""
    if idle := [key for key in ("gradient_clip_norm", "torch_amp_options") if keys.pop(key, None)]:
        log.warning("These keys are MiniReturnn's, and have no effect with RETURNN's steps: %s", ", ".join(idle))


def _remove_unsupported(keys: dict[str, Any], origin: Origin) -> None:
    if origin is not Origin.MEROPE and is_installed("returnn.frontend"):
        keys.pop("behavior_version", None)  # their modules have been told
    for key, (allowed, remedy) in FIXED.items():
        if key in keys and (value := keys.pop(key)) not in allowed:
            raise SpecError(f"Merope does not support RETURNN's {key} = {value!r}: {remedy}.")
    if idle := [key for key in WITHOUT_EFFECT if key in keys]:
        log.warning("These keys of RETURNN have no effect in Merope: %s", ", ".join(idle))
    for key in idle:
        del keys[key]
