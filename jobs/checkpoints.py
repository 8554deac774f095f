"""Choosing and averaging checkpoints. The rule is hashed, not its outcome, so the graph stays static."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from jobs._base import RuntimeJob
from jobs._config import resolve
from jobs._identity import plain
from runtime.specs import SpecError, TrainedModel
from runtime.specs._types import Count, File
from runtime.specs.configs.training import AverageConfig, ChooseConfig, SelectCheckpointConfig
from sisyphus import tk


class BestCheckpoint(RuntimeJob, kind="best-checkpoint/1"):
    """The epoch of a training with the lowest score. An epoch whose score is NaN or infinite is never chosen."""

    model: TrainedModel
    """Any model of the training, such as its `out_model`."""
    model_dir: File
    """The training's `out_model_dir`."""
    learning_rates: File
    """Its `out_learning_rates`."""
    key: str | None = None
    """A score such as "dev_loss_ctc". By default, the model's first loss on dev."""
    index: Count = 0
    """0 is the best epoch, 1 the second best."""

    mini_task = True

    def declare(self) -> None:
        self.out_checkpoint = self.output_path("checkpoint.pt")
        self.out_epoch = self.output_var("epoch")
        self.out_model = self.model.replace(checkpoint=self.out_checkpoint)

    def needed_parts(self) -> dict[Any, Any]:
        """Lets the training thin its checkpoints before this job has chosen, if it goes by that training's scores."""
        training = getattr(self.model_dir, "creator", None)
        if training is None or getattr(training, "out_learning_rates", None) != self.learning_rates:
            return {}
        if not isinstance(self.index, int) or not isinstance(self.key, str | None):  # computed by another job
            return {}
        return {self.model_dir: {"best": self.index + 1, "key": self.key}}

    def config(self) -> SelectCheckpointConfig:
        assert isinstance(self.model_dir, tk.Path)
        return SelectCheckpointConfig(
            model=self.model_dir.join_right("epoch"),
            learning_rate_file=self.learning_rates,
            key=self.key,
            index=self.index,
            output_file=self.out_checkpoint,
            epoch_file=self.out_epoch.get_path(),
        )


class BestModel(RuntimeJob, kind="best-model/1"):
    """Of several checkpoints of one network, that with the lowest value, such as its WER on dev. NaN never wins."""

    models: Sequence[TrainedModel]
    values: Sequence[float]
    """One for each model, usually Variables. Of two that tie, the first wins."""

    mini_task = True

    def declare(self) -> None:
        if len(self.models) != len(self.values):
            raise SpecError(f"BestModel has {len(self.models)} models, but {len(self.values)} values")
        self.out_checkpoint = self.output_path("checkpoint.pt")
        self.out_index = self.output_var("index")
        self.out_model = _with_checkpoint(self.models, self.out_checkpoint)

    def config(self) -> ChooseConfig:
        return ChooseConfig(
            checkpoints=[model.checkpoint for model in self.models],
            values=[math.inf if value is None or math.isnan(value) else value for value in resolve(self.values)],
            output_file=self.out_checkpoint,
            index_file=self.out_index.get_path(),
        )


class AvgCheckpoints(RuntimeJob, kind="avg-checkpoints/1"):
    """Checkpoint averaging: the mean of several checkpoints of one network.

    Integer and boolean buffers are those of the latest.
    """

    models: Sequence[TrainedModel]

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 4, "time": 1}
    mini_task = True

    def declare(self) -> None:
        self.out_checkpoint = self.output_path("model/average.pt")
        self.out_model = _with_checkpoint(self.models, self.out_checkpoint)

    def config(self) -> AverageConfig:
        return AverageConfig(checkpoints=[model.checkpoint for model in self.models], output_file=self.out_checkpoint)


def _with_checkpoint(models: Sequence[TrainedModel], checkpoint: tk.Path) -> TrainedModel:
    """The one network and vocabulary of `models`, with other weights."""
    if not models:
        raise SpecError("At least one model is needed")
    first, *others = (model.replace(checkpoint=checkpoint) for model in models)
    if any(plain(other, "models") != plain(first, "models") for other in others):
        raise SpecError("The models must be checkpoints of one network, with one vocabulary")
    return first
