"""Making and training models."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from jobs._base import RuntimeJob
from jobs.text import TokenizeText
from runtime.specs import Mix, Preload, Ref, SpecError, TrainedModel, Training, Vocabulary
from runtime.specs._types import Count, File
from runtime.specs.augmentation import check_transforms
from runtime.specs.configs.training import InitializeConfig, TrainConfig
from runtime.specs.models import ModelDef, has_features
from sisyphus import Task, tk


class InitModel(RuntimeJob, kind="init-model/1"):
    """Builds a model, runs one forward and backward pass on the CPU, and saves it.

    Faults in a model then show within seconds, rather than after the wait for a GPU.
    """

    model_def: ModelDef | Ref
    vocabulary: Vocabulary
    seed: Count = 42
    """Of the initial weights."""
    preload: Sequence[Preload] = ()
    """Weights to take from other checkpoints, in this order."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 4, "time": 1}
    mini_task = True

    def declare(self) -> None:
        self.out_checkpoint = self.output_path("model.pt")
        self.out_model = TrainedModel(
            model_def=self.model_def, vocabulary=self.vocabulary, checkpoint=self.out_checkpoint
        )

    def config(self) -> InitializeConfig:
        return InitializeConfig(
            device="cpu",
            model_def=self.model_def,
            vocabulary=self.vocabulary,
            random_seed=self.seed,
            preload_from_files={f"part{i}": part for i, part in enumerate(self.preload, 1)},
            model=self.out_checkpoint.get_path().removesuffix(".pt"),
        )


class Train(RuntimeJob, kind="train/1"):
    """Trains `model`, which comes from InitModel or from an earlier training. An interrupted job resumes.

    The data are corpora for an acoustic model, and text files for a language model. `rqmt` is what one rank needs;
    `rqmt["multi_node_slots"]` spreads the ranks of `training.world_size` over that many nodes.
    """

    model: TrainedModel
    train: File | Mix
    dev: File
    training: Training
    eval_datasets: Mapping[str, File] | None = None
    """Further dev sets. Each is scored after every epoch, as "NAME_loss_...". Choices are still made on `dev`."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 2, "mem": 4, "time": 24}
    runs_model = True

    def declare(self) -> None:
        self.out_model_dir = self.output_path("models", directory=True)
        """`epoch.007.pt` has an epoch's weights, with the model's spec and vocabulary, and `epoch.007.opt.pt` the rest
        of its state. `epoch.008.at-120.pt` has both after 120 updates of epoch 8. Of the last two sorts, the newest two
        files remain."""
        self.out_learning_rates = self.output_path("learning_rates")
        """In RETURNN's format: each epoch's last rate, `train_loss_<name>`, `dev_loss_<name>` and timings."""
        self.needed_epochs: set[int] = set()
        self.out_model = self.model_at(self.training.epochs)
        """The model after the last epoch."""
        training_keys(self.model, self.training)  # refuses what does not fit
        if taken := {"train", "dev"} & set(self.eval_datasets or ()):
            raise SpecError(f'eval_datasets cannot have a set named {min(taken)!r}. Call it "devtrain", for example.')
        self._tokenized = _tokenized(self.train, self.model, self.training)  # an input that is no part of the id

    def model_at(self, epoch: int) -> TrainedModel:
        """The model after `epoch`, counting from 1."""
        if not 1 <= epoch <= self.training.epochs:
            raise SpecError(f"There is no epoch {epoch} in a training of {self.training.epochs} epochs")
        self.needed_epochs.add(epoch)
        return self.model.replace(checkpoint=self.output_path(f"models/epoch.{epoch:03d}.pt"))

    def config(self) -> TrainConfig:
        return TrainConfig(
            **training_keys(self.model, self.training),
            train=getattr(self, "_tokenized", None) or self.train,  # a job that 0.1.0 has queued lacks it
            dev=self.dev,
            eval_datasets=self.eval_datasets or {},
            nodes=self.rqmt.get("multi_node_slots") or 1,
            model=self.out_model_dir.join_right("epoch"),
            learning_rate_file=self.out_learning_rates,
            needed_epochs=sorted(self.needed_epochs),
            progress_file=self._progress_file(),
        )

    def tasks(self) -> Iterator[Task]:
        config = self.config()
        ranks = config.training.world_size // config.nodes
        per_node = self.rqmt | {key: _times(self.rqmt[key], ranks) for key in ("cpu", "gpu", "mem") if key in self.rqmt}
        yield Task("run", resume="run", rqmt=per_node)

    def check_outputs(self) -> None:
        """Other nodes than the one that wrote them may see them late, so there the consumers check them."""
        if self.config().nodes == 1:
            super().check_outputs()

    def completed_fraction(self) -> float | None:
        try:
            with open(self._progress_file(), encoding="utf-8") as stream:
                return json.load(stream)["fraction"]
        except FileNotFoundError:
            return None

    def _progress_file(self) -> str:
        return os.path.join(os.path.dirname(self.out_config.get_path()), "progress.json")


def training_keys(model: TrainedModel, training: Training) -> dict[str, Any]:
    """The keys of a config that say what is trained, and how."""
    if has_features(model.model_def) and training.batch_seconds is None:
        raise SpecError("An acoustic model is trained with batch_seconds, not batch_labels")
    if isinstance(training.transforms, tuple):  # and not a Variable
        unit = model.vocabulary.unit if model.vocabulary else None
        check_transforms(training.transforms, unit, has_audio=not _reads_text(model, training))
    return {
        "model_def": model.model_def,
        "vocabulary": model.vocabulary,
        "import_model_train_epoch1": model.checkpoint,
        "training": training,
    }


def _reads_text(model: TrainedModel, training: Training) -> bool:
    """What a Ref reads shows only when its job runs."""
    is_language_model = isinstance(model.model_def, ModelDef) and "language_model" in model.model_def.abilities()
    return is_language_model and training.batch_seconds is None


def _tokenized(train: File | Mix, model: TrainedModel, training: Training) -> File | Mix | None:
    """For a language model, `train` as labels. They give the results that the text gives."""
    vocabulary = model.vocabulary
    if vocabulary is None or not _reads_text(model, training):
        return None

    def labels(text: File) -> File:
        is_done = isinstance(text, tk.Path) and isinstance(text.creator, TokenizeText)
        return text if is_done else TokenizeText(text, vocabulary).out_labels

    if isinstance(train, Mix):
        return train.replace(corpora={name: labels(text) for name, text in train.corpora.items()})
    return labels(train)


def _times(amount: float | str, factor: int) -> float | str:
    """An amount may be text with a unit, such as "16G"."""
    if isinstance(amount, str):
        return re.sub(r"[\d.]+", lambda number: f"{float(number[0]) * factor:.12g}", amount, count=1)
    return amount * factor
