"""The options of a `Training` as single keys of a config: RETURNN's names, which 0.1.0 wrote too."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from runtime.specs._base import field_types, field_values
from runtime.specs._types import PositiveInt, SpecError, coerce
from runtime.specs.models import log_mel_of
from runtime.specs.training import Training, check_ordering


class FlatKey(NamedTuple):
    field: str
    hint: Any


def _like(field: str) -> FlatKey:
    return FlatKey(field, field_types(Training)[field])


FLAT_KEYS = {
    "num_epochs": _like("epochs"),
    "optimizer": _like("optimizer"),
    "schedule": _like("schedule"),
    "batch_seconds": _like("batch_seconds"),
    "batch_size": FlatKey("batch_labels", PositiveInt | None),
    "max_seqs": FlatKey("max_seqs", int),
    "batching": _like("ordering"),
    "partition_epoch": _like("partition_epoch"),
    "speed_perturbation": _like("speed_perturbation"),
    "chunking": _like("chunking"),
    "accum_grad_multiple_step": _like("accumulation"),
    "gradient_clip_global_norm": _like("gradient_clip_global_norm"),
    "torch_amp": FlatKey("precision", Literal["bfloat16", "float16"] | None),
    "freeze": _like("freeze"),
    "world_size": _like("world_size"),
    "param_sync_step": _like("average_every"),
    "random_seed": _like("seed"),
}
"""This table never grows: a later option is a field of `Training` only."""

REQUIRED_KEYS = ("num_epochs", "optimizer", "schedule")


def with_flat_keys(training: Training | None, keys: Mapping[str, Any]) -> Training:
    """`training` with the values of `keys`. Without a `training`, gradients are not clipped unless a key says so."""
    fields = {"gradient_clip_global_norm": None} if training is None else field_values(training)
    if keys.get("batch_size") is not None or keys.get("batch_seconds") is not None:  # either replaces the other
        fields |= {"batch_labels": None, "batch_seconds": None}
    fields |= {FLAT_KEYS[key].field: _field_value(key, value) for key, value in keys.items()}
    if (fields.get("batch_labels") is None) == (fields.get("batch_seconds") is None):
        raise SpecError("Training needs either batch_size or batch_seconds")
    return Training(**fields)


def rounded_down(training: Training, model_def: object) -> Training:
    """The flat key `batch_seconds` drops a fraction of a sample, which `Training.batch_seconds` rounds up."""
    features = log_mel_of(model_def)
    samples = (training.batch_seconds or 0) * features.sample_rate if features else 0
    return training.replace(batch_seconds=None, batch_labels=max(int(samples), 1)) if samples % 1 else training


def _field_value(key: str, value: Any) -> Any:
    value = coerce(value, FLAT_KEYS[key].hint, key)
    if key == "max_seqs":
        return value if value > 0 else None
    if key == "torch_amp":
        return value or "float32"
    if key == "batching":
        check_ordering(value, key)
    return value
