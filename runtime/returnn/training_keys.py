"""RETURNN's keys for the optimiser, the learning rate and the ranks, as ours. Each function changes `keys` in place."""

from collections.abc import Iterable, Mapping
from typing import Any

from runtime.returnn.extern_data import check_keys
from runtime.specs import AdamW, Constant, Newbob, PerEpoch, Sgd, SpecError
from runtime.specs._base import field_types
from runtime.specs._types import NonNegative, Positive, PositiveInt, coerce
from runtime.specs.functions import TorchOptimizer
from runtime.specs.training import Schedule

SCHEDULE_KEYS = (
    "learning_rate",
    "learning_rates",
    "min_learning_rate",
    "learning_rate_control",
    "learning_rate_control_error_measure",
    "learning_rate_decay",
    "newbob_learning_rate_decay",
    "newbob_error_threshold",
    "newbob_relative_error_threshold",
    "newbob_multi_num_epochs",
    "newbob_multi_update_interval",
)
_CONTROLS = ("constant", "newbob", "newbob_rel", "newbob_relative", "newbob_abs", "newbob_multi_epoch")


def translate_optimizer(keys: dict[str, Any]) -> None:
    optimizer = keys.get("optimizer")
    if isinstance(optimizer, str | type):
        optimizer = {"class": optimizer}
    if not isinstance(optimizer, Mapping) or "class" not in optimizer:
        return
    options = {"eps" if key == "epsilon" else key: value for key, value in optimizer.items()}
    name = options.pop("class")
    if isinstance(name, type) and name.__module__.startswith("torch.optim"):
        name = name.__name__
    if not isinstance(name, str):
        raise SpecError(f"The class of the optimizer must be one of torch.optim, not {name!r}")
    if "lr" in options or "learning_rate" in options:
        raise SpecError("The optimizer takes no learning rate. Set the key learning_rate, or schedule.")
    name = name.removeprefix("torch.optim.")
    own: Any = {"adamw": AdamW, "sgd": Sgd}.get(name.lower())
    fits = own is not None and options.keys() <= field_types(own).keys()
    keys["optimizer"] = own(**options) if fits else TorchOptimizer(name=name, options=options)


def translate_schedule(keys: dict[str, Any]) -> None:
    given = {key: value for key in SCHEDULE_KEYS if (value := keys.pop(key, None)) is not None}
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
    return Newbob(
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


def _listed_rates(rates: object) -> dict[int, float]:
    """By epoch, from a list, an array or a dict, whose keys are strings in JSON."""
    if isinstance(rates, Mapping):
        rates = {int(key) if str(key).isdigit() else key: rate for key, rate in rates.items()}
    elif isinstance(rates, Iterable) and not isinstance(rates, str):
        rates = dict(enumerate(rates, 1))
    return coerce(rates, Mapping[PositiveInt, Positive], "learning_rates")


def translate_updates(keys: dict[str, Any]) -> None:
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
    if (distributed := keys.pop("torch_distributed", None)) is not None:
        keys.update(_distributed(distributed))


def _distributed(entry: object) -> dict[str, Any]:
    """The ranks themselves come from torchrun."""
    options = check_keys(entry, ("reduce_type", "param_sync_step", "dataset_distribution"), "torch_distributed")
    if options.get("dataset_distribution", "shard") != "shard":
        raise SpecError('The ranks always share the data between them: dataset_distribution can only be "shard"')
    reduction = options.get("reduce_type", "grad")
    if reduction not in ("grad", "param") or (reduction == "param") != ("param_sync_step" in options):
        raise SpecError('torch_distributed has the reduce_type "grad", or "param" together with a param_sync_step')
    return {"param_sync_step": options["param_sync_step"]} if reduction == "param" else {}
