"""From what a RETURNN user writes to the keys of our configs. No key of RETURNN's is dropped without a word."""

import logging
import math
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from runtime.returnn import data_keys, model_keys, training_keys
from runtime.returnn.callbacks import ForwardCallback
from runtime.specs import SpecError
from runtime.specs._types import coerce
from runtime.specs.configs.tools import Service

log = logging.getLogger(__name__)

RENAMED = {
    "forward_batch_size": "batch_size",
    "search_output_file": "output_best",
    "watch_memory": "torch_log_memory_usage",
}
"""Their key and ours."""

WITHOUT_EFFECT = (
    "apply_cleanup_old_models_to_optim_states",
    "behavior_version",
    "cache_size",
    "calculate_exp_loss",
    "debug_mode",
    "debug_print_layer_output_shape",
    "debug_print_layer_output_template",
    "forward_auto_split_batch_on_oom",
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
    "stop_for_resubmission_safety_factor",
    "stop_for_resubmission_when_low_time_left",
    "tensorboard_opts",
    "tf_log_memory_usage",
    "tf_session_opts",
    "torch_profile",
    "torch_watch_stall",
    "update_on_device",
    "use_lovely_tensors",
    "use_train_proc_manager",
    "wandb_opts",
)
"""No weight and no score depends on these, so they only earn a warning."""

FIXED: dict[str, tuple[tuple[object, ...], str]] = {
    "backend": (("torch", None), "Merope runs PyTorch only"),
    "decouple_constraints": ((True,), "use the optimizer adamw"),
    "default_float_dtype": (("float32", None), "use torch_amp"),
    "epoch_end": ((None,), "do that work in train_step, or in a task config:NAME"),
    "epoch_start": ((None,), "train_step can read get_run_ctx().epoch"),
    "gradient_noise": ((0, None), "add the noise in a hook of your model"),
    "learning_rate_control_min_num_epochs_per_new_lr": ((0, None), "use newbob_multi_update_interval"),
    "learning_rate_control_relative_error_relative_lr": ((False, None), "remove it"),
    "load_model_post_hooks": ((None, []), "use preload_from_files with var_name_mapping"),
    "min_chunk_size": ((0, 1, None), "remove it"),
    "newbob_learning_rate_growth": ((1, None), "remove it"),
    "newbob_relative_error_div_by_old": ((False, None), "remove it"),
    "num_allowed_consec_invalid_gradient_steps": ((0, None), "remove it"),
    "online_shuffle_batches": ((None,), "use the seq_ordering laplace"),
    "packed_batch_size": ((None,), "use batch_size"),
    "pretrain": ((None,), "train in stages, with import_model_train_epoch1"),
    "start_batch": (("auto", None), "a training goes on from its newest checkpoint"),
    "start_epoch": (("auto", None), "a training goes on from its newest checkpoint"),
    "startup_callback": ((None,), "call it at the end of the file"),
    "stop_on_nonfinite_train_score": ((True,), "a loss that is not finite always ends the training"),
    "torch_batching": ((None,), "use batch_size and max_seqs"),
    "use_dummy_datasets": ((False, None), "use merope run --check"),
    "use_horovod": ((False, None), "use torchrun"),
    "use_tensorflow": ((False, None), "Merope runs PyTorch only"),
    "window": ((1, None), "stack frames in the model"),
}
"""The only values that these can have, and what to do instead of another."""

TRANSLATED = (
    *RENAMED,
    *model_keys.MODEL_KEYS,
    *training_keys.SCHEDULE_KEYS,
    *("eval", "grad_scaler", "load_epoch", "search_data", "torch_dataloader_opts", "torch_distributed"),
    "web_server_port",
)
_LIMITS = ("max_seq_length", "max_seqs")
_UNSET_BY_NONE = (
    *_LIMITS,
    *("accum_grad_multiple_step", "batch_size", "batching", "device", "eval_datasets", "log", "log_verbosity"),
    *("min_seq_length", "preload_from_files", "random_seed"),
)


def translate(keys: dict[str, Any], own: Collection[str]) -> None:
    """Change `keys` in place. `own` are those of the task that runs."""
    _remove_unsupported(keys)
    for key in _UNSET_BY_NONE:
        if key in keys and (keys[key] is None or (key in _LIMITS and keys[key] == math.inf)):
            del keys[key]
            if key == "max_seqs" and "training" in own:  # whatever a `training` says
                keys[key] = -1
    for theirs, ours in RENAMED.items():
        if (value := keys.pop(theirs, None)) and not (theirs == "forward_batch_size" and "load" not in own):
            keys[ours] = value
    _translate_cleanup(keys)
    _translate_log(keys)
    if (port := keys.pop("web_server_port", None)) is not None:
        keys["service"] = coerce(keys.get("service", {}), Service, "service").replace(port=port)
    if keys.get("forward_callback") is not None and "forward_callback" in own:
        keys["forward_callback"] = ForwardCallback(keys["forward_callback"])
    model_keys.translate_functions(keys)
    model_keys.translate_load(keys, own)
    model_keys.translate_preloads(keys, own)
    data_keys.translate_datasets(keys, own)
    data_keys.translate_batches(keys)
    training_keys.translate_optimizer(keys)
    training_keys.translate_schedule(keys)
    training_keys.translate_updates(keys)


def _translate_cleanup(keys: dict[str, Any]) -> None:
    rule = keys.pop("cleanup_old_models", None)
    if isinstance(rule, Mapping) and isinstance(rule.get("keep"), set | frozenset):
        rule = {**rule, "keep": sorted(rule["keep"])}
    if rule is not None and rule is not False:
        keys["cleanup_old_models"] = {} if rule is True else rule


def _translate_log(keys: dict[str, Any]) -> None:
    if isinstance(targets := keys.get("log"), list | tuple | str):
        files = [target for target in ([targets] if isinstance(targets, str) else targets) if target != "stdout"]
        now = time.strftime("%Y-%m-%d-%H-%M-%S", time.gmtime())
        keys["log"] = [file.replace("$date", now) if isinstance(file, str) else file for file in files]
    if isinstance(levels := keys.get("log_verbosity"), list | tuple) and levels:  # one for each target
        keys["log_verbosity"] = max(coerce(levels, Sequence[int], "log_verbosity"))


def _remove_unsupported(keys: dict[str, Any]) -> None:
    for key, (allowed, remedy) in FIXED.items():
        if key in keys and (value := keys.pop(key)) not in allowed:
            raise SpecError(f"Merope does not support RETURNN's {key} = {value!r}: {remedy}.")
    if idle := [key for key in WITHOUT_EFFECT if key in keys]:
        log.warning("These keys of RETURNN have no effect in Merope: %s", ", ".join(idle))
    for key in idle:
        del keys[key]
