"""RETURNN's keys for the optimiser, the learning rate and the ranks, as ours. Each function changes `keys` in place."""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from runtime.returnn.extern_data import check_keys
from runtime.returnn.origin import Origin
from runtime.returnn.specs import PatientNewbob, ReturnnOptimizer
from runtime.specs import AdamW, Constant, Newbob, PerEpoch, Sgd, SpecError
from runtime.specs._base import field_types, field_values
from runtime.specs._types import NonNegative, Positive, PositiveInt, coerce
from runtime.specs.configs.flat_keys import FLAT_KEYS, REQUIRED_KEYS, with_flat_keys
from runtime.specs.functions import TorchOptimizer
from runtime.specs.training import Schedule

log = logging.getLogger(__name__)

SCHEDULE_KEYS = (
    "learning_rate",
    "learning_rates",
    "min_learning_rate",
    "learning_rate_control",
    "learning_rate_control_error_measure",
    "learning_rate_control_min_num_epochs_per_new_lr",
    "learning_rate_control_relative_error_relative_lr",
    "learning_rate_decay",
    "newbob_learning_rate_decay",
    "newbob_error_threshold",
    "newbob_relative_error_threshold",
    "newbob_multi_num_epochs",
    "newbob_multi_update_interval",
)
_SKIPPED_GRADIENTS = 20  # in an epoch, where MiniReturnn allows two in a row
_CONTROLS = ("constant", "newbob", "newbob_rel", "newbob_relative", "newbob_abs", "newbob_multi_epoch")


def translate_optimizer(keys: dict[str, Any], origin: Origin) -> None:
    optimizer = keys.get("optimizer")
    if isinstance(optimizer, str) or callable(optimizer):
        optimizer = {"class": optimizer}
    if not isinstance(optimizer, Mapping) or "class" not in optimizer:
        return
    options = {"eps" if key == "epsilon" else key: value for key, value in optimizer.items()}
    name = options.pop("class")
    if "lr" in options or "learning_rate" in options:
        raise SpecError("The optimizer takes no learning rate. Set the key learning_rate, or schedule.")
    if origin is not Origin.MEROPE:
        keys["optimizer"] = ReturnnOptimizer(name=name, options=options, decays_all=origin is Origin.MINI_RETURNN)
        return
    if isinstance(name, type) and name.__module__.startswith("torch.optim"):
        name = name.__name__
    if not isinstance(name, str):
        raise SpecError(f"The class of the optimizer must be one of torch.optim, not {name!r}")
    name = name.removeprefix("torch.optim.")
    own: Any = {"adamw": AdamW, "sgd": Sgd}.get(name.lower())
    fits = own is not None and options.keys() <= field_types(own).keys()
    keys["optimizer"] = own(**options) if fits else TorchOptimizer(name=name, options=options)


def translate_schedule(keys: dict[str, Any]) -> None:
    given = {key: value for key in SCHEDULE_KEYS if (value := keys.pop(key, None)) is not None}
    for key in [key for key, value in given.items() if key.startswith("learning_rate_control_") and not value]:
        del given[key]
    has_schedule = "schedule" in keys or "training" in keys
    if given and has_schedule:
        raise SpecError(f"The config has a schedule, so {', '.join(given)} would have no effect. Change the schedule.")
    if given or (keys.get("dynamic_learning_rate") and not has_schedule):
        keys["schedule"] = _schedule(given or {"learning_rate": 1.0})


def _schedule(given: Mapping[str, Any]) -> Schedule:
    control = given.get("learning_rate_control", "constant")
    if control not in _CONTROLS:
        raise SpecError(f"learning_rate_control must be one of {', '.join(_CONTROLS)}, not {control!r}")
    floor = coerce(given.get("min_learning_rate", 0), NonNegative, "min_learning_rate")
    listed = _listed_rates(given.get("learning_rates", ()))
    rate = coerce(given.get("learning_rate", listed.get(1)), Positive, "learning_rate")
    rates: list[float] = []
    for epoch in range(1, max(listed, default=0) + 1):
        if epoch > 1 and epoch not in listed and control != "constant":
            raise SpecError(f"With newbob, learning_rates lists the first epochs without a gap, but it lacks {epoch}")
        rates.append(listed.get(epoch, max(rates[-1] if rates else rate, floor)))
    if control == "constant":
        return PerEpoch(rates=rates) if rates else Constant(rate=max(rate, floor))
    threshold = "newbob_error_threshold" if control == "newbob_abs" else "newbob_relative_error_threshold"
    is_multi = control == "newbob_multi_epoch"
    window = given.get("newbob_multi_num_epochs", 5) if is_multi else 1
    newbob = Newbob(
        rate=rate,
        decay=given.get("learning_rate_decay", given.get("newbob_learning_rate_decay", 0.5)),
        threshold=given.get(threshold, -0.01),
        relative=control != "newbob_abs",
        min_rate=floor,
        key=given.get("learning_rate_control_error_measure"),
        window=window,
        interval=given.get("newbob_multi_update_interval", window) if is_multi else 1,
        first_rates=rates,
    )
    min_epochs = given.get("learning_rate_control_min_num_epochs_per_new_lr", 0)
    is_per_rate = given.get("learning_rate_control_relative_error_relative_lr")
    if not min_epochs and not is_per_rate:
        return newbob
    full_rate = given.get("learning_rate", 1.0) if is_per_rate else None
    return PatientNewbob(**field_values(newbob), min_epochs=min_epochs, full_rate=full_rate)


def _listed_rates(rates: object) -> dict[int, float]:
    """By epoch, from a list, an array or a dict, whose keys are strings in JSON."""
    if isinstance(rates, Mapping):
        rates = {int(key) if str(key).isdigit() else key: rate for key, rate in rates.items()}
    elif isinstance(rates, Iterable) and not isinstance(rates, str):
        rates = dict(enumerate(rates, 1))
    return coerce(rates, Mapping[PositiveInt, Positive], "learning_rates")


def translate_updates(keys: dict[str, Any], origin: Origin) -> None:
    if isinstance(amp := keys.get("torch_amp"), Mapping):
        options = check_keys(amp, ("dtype", "grad_scaler"), "torch_amp")
        amp = options.get("dtype", "float16")
        if "grad_scaler" in options:
            keys["grad_scaler"] = options["grad_scaler"]
    if type(amp).__name__ == "dtype" or isinstance(amp, str):
        keys["torch_amp"] = str(amp).removeprefix("torch.")
    if "grad_scaler" in keys and keys.pop("grad_scaler") not in (
        {} if keys.get("torch_amp") == "float16" else None,
        {},
    ):
        raise SpecError("grad_scaler cannot be set: gradients are scaled with float16, and only then")
    for key in ("gradient_clip", "gradient_clip_global_norm"):
        if keys.get(key) == 0:
            keys[key] = None
    if keys.pop("use_horovod", False) and "OMPI_COMM_WORLD_SIZE" in os.environ and "LOCAL_RANK" not in os.environ:
        raise SpecError('Ranks come from torchrun, not from mpirun. Give the job distributed_launch_cmd="torchrun".')
    if (distributed := keys.pop("torch_distributed", None)) is not None:
        keys.update(_distributed(distributed))
        if origin is not Origin.MEROPE and "dataset_distribution" not in distributed:
            log.warning(
                "The ranks share each epoch's data, where in RETURNN each reads all of it. "
                "For as many updates, multiply num_epochs by their number, or divide partition_epoch by it."
            )


def translate_skipping(keys: dict[str, Any], own: Mapping[str, Any], skips_gradients: bool) -> None:
    """After all other keys, since no flat key stands for `skip_non_finite`."""
    stops = keys.pop("stop_on_nonfinite_train_score", True)
    if "training" not in own or (stops and not skips_gradients):
        return
    if "training" not in keys:
        if not all(key in keys for key in REQUIRED_KEYS):  # which the loader then says
            return
        keys["training"] = with_flat_keys(None, {key: keys[key] for key in FLAT_KEYS if key in keys})
    training = coerce(keys["training"], own["training"], "training")
    keys["training"] = training.replace(skip_non_finite=_SKIPPED_GRADIENTS if stops else sys.maxsize)
    if stops:
        keys["model_def"] = keys["model_def"].replace(refuses_non_finite_loss=True)


def _distributed(entry: object) -> dict[str, Any]:
    """The ranks themselves come from torchrun. `options` are those of torch's DDP, which we do not use."""
    known = ("reduce_type", "param_sync_step", "dataset_distribution", "options")
    options = check_keys(entry, known, "torch_distributed")
    if options.get("dataset_distribution", "shard") != "shard":
        raise SpecError('The ranks always share the data between them: dataset_distribution can only be "shard"')
    reduction = options.get("reduce_type", "grad").removesuffix("_explicit")
    if reduction not in ("grad", "param") or (reduction == "param") != ("param_sync_step" in options):
        raise SpecError('torch_distributed has the reduce_type "grad", or "param" together with a param_sync_step')
    return {"param_sync_step": options["param_sync_step"]} if reduction == "param" else {}
