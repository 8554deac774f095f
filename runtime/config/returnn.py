"""From what a RETURNN user writes to the keys of our configs. No key of RETURNN's is dropped without a word."""

import logging
from collections.abc import Collection
from typing import Any

from runtime.config import returnn_data, returnn_models, returnn_training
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
    "behavior_version",
    "cache_size",
    "calculate_exp_loss",
    "debug_print_layer_output_template",
    "forward_auto_split_batch_on_oom",
    "log_grad_norm",
    "multiprocessing",
    "need_data",
    "reset_dev_memory_caches",
    "save_interval",
    "stop_for_resubmission_when_low_time_left",
    "tf_log_memory_usage",
    "torch_watch_stall",
    "use_lovely_tensors",
    "use_train_proc_manager",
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
    "newbob_learning_rate_growth": ((1, None), "remove it"),
    "newbob_relative_error_div_by_old": ((False, None), "remove it"),
    "online_shuffle_batches": ((None,), "use the seq_ordering laplace"),
    "pretrain": ((None,), "train in stages, with import_model_train_epoch1"),
    "start_batch": (("auto", None), "a training goes on from its newest checkpoint"),
    "start_epoch": (("auto", None), "a training goes on from its newest checkpoint"),
    "startup_callback": ((None,), "call it at the end of the file"),
    "stop_on_nonfinite_train_score": ((True,), "a loss that is not finite always ends the training"),
    "use_horovod": ((False, None), "use torchrun"),
    "use_tensorflow": ((False, None), "Merope runs PyTorch only"),
    "window": ((1, None), "stack frames in the model"),
}
"""The only values that these can have, and what to do instead of another."""

TRANSLATED = (
    *RENAMED,
    *returnn_models.MODEL_KEYS,
    *returnn_training.SCHEDULE_KEYS,
    *("eval", "grad_scaler", "load_epoch", "search_data", "torch_dataloader_opts", "torch_distributed"),
    "web_server_port",
)
_UNSET_BY_NONE = ("batch_size", "eval_datasets", "log", "max_seq_length", "min_seq_length", "preload_from_files")


def translate(keys: dict[str, Any], own: Collection[str]) -> None:
    """Change `keys` in place. `own` are those of the task that runs."""
    _remove_unsupported(keys)
    for key in _UNSET_BY_NONE:
        if key in keys and keys[key] is None:
            del keys[key]
    for theirs, ours in RENAMED.items():
        if (value := keys.pop(theirs, None)) and not (theirs == "forward_batch_size" and "load" not in own):
            keys[ours] = value
    if isinstance(cleanup := keys.get("cleanup_old_models", False), bool | None):
        keys.pop("cleanup_old_models", None)
        keys.update({"cleanup_old_models": {}} if cleanup else {})
    if isinstance(targets := keys.get("log"), list | tuple | str):
        keys["log"] = [target for target in ([targets] if isinstance(targets, str) else targets) if target != "stdout"]
    if (port := keys.pop("web_server_port", None)) is not None:
        keys["service"] = coerce(keys.get("service", {}), Service, "service").replace(port=port)
    returnn_models.translate_functions(keys)
    returnn_models.translate_load(keys, own)
    returnn_models.translate_preloads(keys, own)
    returnn_data.translate_datasets(keys, own)
    returnn_data.translate_batches(keys)
    returnn_training.translate_optimizer(keys)
    returnn_training.translate_schedule(keys)
    returnn_training.translate_updates(keys)


def _remove_unsupported(keys: dict[str, Any]) -> None:
    for key, (allowed, remedy) in FIXED.items():
        if key in keys and (value := keys.pop(key)) not in allowed:
            raise SpecError(f"Merope does not support RETURNN's {key} = {value!r}: {remedy}.")
    if idle := [key for key in WITHOUT_EFFECT if key in keys]:
        log.warning("These keys of RETURNN have no effect in Merope: %s", ", ".join(idle))
    for key in idle:
        del keys[key]
