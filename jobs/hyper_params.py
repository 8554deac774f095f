"""Tuning the options of a training."""

from collections.abc import Mapping
from typing import ClassVar

from jobs._base import RuntimeJob
from jobs.training import training_keys
from runtime.specs import Mix, SpecError, TrainedModel, Training
from runtime.specs._types import File, PositiveInt
from runtime.specs.configs.hyper_params import HyperParamConfig
from runtime.specs.hyper_params import HyperParam


class TuneTraining(RuntimeJob, kind="tune-training/1"):
    """Trains `model` with one setting after another, and puts out the best epoch of the best. It needs the extra
    `tuning`. An interrupted job resumes."""

    model: TrainedModel
    train: File | Mix
    dev: File
    training: Training
    hyper_params: Mapping[str, HyperParam]
    """By a key of the training's config, or a path into one, such as "schedule.peak"."""
    trials: PositiveInt
    key: str | None = None
    """The score to minimise. By default, the model's first loss on dev."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 2, "mem": 4, "time": 24}
    runs_model = True
    extra = "tuning"

    def declare(self) -> None:
        self.out_trials = self.output_path("trials", directory=True)
        self.out_result = self.output_path("hyper_params.json")
        self.out_checkpoint = self.output_path("checkpoint.pt")
        self.out_model = self.model.replace(checkpoint=self.out_checkpoint)
        if unknown := self.config().variables():
            raise SpecError(f"hyper_params names {unknown[0]!r}, which is no key of a training's config")
        for name in self.hyper_params:
            if name.startswith("model_def") and not (name.endswith("dropout") or ".spec_augment" in name):
                raise SpecError(f"hyper_params names {name!r}, but all trials start from one model. Use several jobs.")

    def config(self) -> HyperParamConfig:
        return HyperParamConfig(
            **training_keys(self.model, self.training),
            train=self.train,
            dev=self.dev,
            hyper_params=self.hyper_params,
            num_trials=self.trials,
            tuning_key=self.key,
            model=self.out_trials.join_right("epoch"),
            output_file=self.out_result,
            output_checkpoint=self.out_checkpoint,
        )
