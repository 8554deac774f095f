"""The keys of the task that searches for hyperparameters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from runtime.errors import suggestion
from runtime.specs._base import Spec, field_types
from runtime.specs._types import Count, File, PositiveInt, SpecError, is_deferred
from runtime.specs.configs.flat_keys import FLAT_KEYS, with_flat_keys
from runtime.specs.configs.training import TrainConfig
from runtime.specs.hyper_params import Between, HyperParam, OneOf
from runtime.specs.ref import Ref

_S = TypeVar("_S", bound=Spec)


class HyperParamConfig(TrainConfig, task="hyper_param_tuning", builds="runtime.tasks.hyper_param_tuning:run"):
    """Trains with one setting after another, each in a folder of its own beside `model`, and keeps the best."""

    hyper_params: Mapping[str, HyperParam]
    """By a key, a path into one such as "schedule.peak", or a variable of the config file."""
    num_trials: PositiveInt
    tuning_key: str | None = None
    """The score to minimise, in its best epoch. By default, the first loss on dev."""
    unpruned_trials: Count = 3
    """Once so many have finished, a trial is given up when its score is worse than their median in that epoch."""
    output_file: File | None = None
    """Gets the best setting and all trials as JSON. By default, "hyper_params.json" beside the trials."""
    output_checkpoint: File | None = None
    """Gets the best epoch of the best trial."""
    reload: Callable[[Mapping[str, Any]], Any] | None = None
    """Executes the files again with other values of their variables. The loader provides it."""

    def variables(self) -> list[str]:
        """Those of `hyper_params` that are no part of this config, but of the files that it came from."""
        return [name for name in self.hyper_params if "." not in name and name not in TrainConfig.key_types()]

    def untuned(self) -> TrainConfig:
        """The training as it stands."""
        return TrainConfig(**{key: getattr(self, key) for key in field_types(TrainConfig)})

    def trial(self, setting: Mapping[str, Any]) -> TrainConfig:
        """The training with one value for each of `hyper_params`."""
        variables = {name: setting[name] for name in self.variables()}
        config = (self.reload(variables) if self.reload else self).untuned()
        for name in self.hyper_params:
            config = config if name in variables else _with_value(config, name, setting[name])
        return config

    def validate(self) -> None:
        super().validate()
        if not self.hyper_params:
            raise SpecError("hyper_params needs at least one entry")
        if any(map(is_deferred, vars(self.training).values())):
            return
        if self.training.world_size > 1:
            raise SpecError("Tuning trains in one process, so world_size must be 1")
        if self.dev is None and self.tuning_key is None:
            raise SpecError("Tuning needs dev data, or a tuning_key")
        for name in self.hyper_params.keys() - self.variables():
            for value in _extremes(self.hyper_params[name]):
                _with_value(self.untuned(), name, value)


def _extremes(values: HyperParam) -> Sequence[Any]:
    if isinstance(values, Between):
        return (
            [values.low, values.high] if values.integer else [values.low, values.high, (values.low + values.high) / 2]
        )
    assert isinstance(values, OneOf)
    return values.values


def _with_value(config: TrainConfig, path: str, value: Any) -> TrainConfig:
    """ "schedule.peak" is short for "training.schedule.peak", and "num_epochs" for "training.epochs"."""
    key, _, rest = path.partition(".")
    if key not in FLAT_KEYS:
        if key not in vars(config):
            raise SpecError(f"hyper_params: a training has no {key!r}. {suggestion(key, config.key_types())}")
        return _replaced(config, path, value)
    if rest:
        return _replaced(config, f"training.{FLAT_KEYS[key].field}.{rest}", value)
    return config.replace(training=with_flat_keys(config.training, {key: value}))


def _replaced(spec: _S, path: str, value: Any) -> _S:
    name, _, rest = path.partition(".")
    fields = spec.options if isinstance(spec, Ref) else vars(spec)
    if name not in fields:
        raise SpecError(f"hyper_params: {type(spec).__name__} has no {name!r}. {suggestion(name, fields)}")
    if rest and not isinstance(fields[name], Spec):
        raise SpecError(f"hyper_params: {name} is {fields[name]!r}, which has no {rest!r}")
    changed = {name: _replaced(fields[name], rest, value) if rest else value}
    return spec.replace(options={**fields, **changed}) if isinstance(spec, Ref) else spec.replace(**changed)
