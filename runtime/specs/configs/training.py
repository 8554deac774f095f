"""The keys of the tasks that make, choose and remove checkpoints."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

from runtime.specs._base import Spec
from runtime.specs._types import Count, File, NonNegative, Positive, PositiveInt, SpecError, coerce, is_deferred
from runtime.specs.configs import Config, Unhashed
from runtime.specs.configs.flat_keys import FLAT_KEYS, REQUIRED_KEYS, rounded_down, with_flat_keys
from runtime.specs.configs.models import ModelConfig
from runtime.specs.mixing import Mix
from runtime.specs.sources import Source
from runtime.specs.training import Preload, Training


class Cleanup(Spec, kind="cleanup/1"):
    """Which checkpoints to keep, beside those that the setup needs.

    A training that cleans up reloads the setup's configs as it goes, in at most 2% of its time, so a `model_at(30)`
    that is added meanwhile counts too. While a config fails to load, a callback waits, or no config has the training,
    it warns and removes nothing.
    """

    keep_last_n: PositiveInt = 2
    keep_best_n: Count = 4
    """The best epochs by each held-out score."""
    keep: Sequence[PositiveInt] | None = None
    """These epochs. By default, milestones such as 5, 10, 20 and 40."""


class InitializeConfig(ModelConfig, task="initialize_model", builds="runtime.tasks.initialize_model:run"):
    """Builds a model, runs it forward and backward once, and saves it."""

    model: File
    """The checkpoint's name without its ".pt"."""
    random_seed: Count = 42
    preload_from_files: Mapping[str, Preload] = dataclasses.field(default_factory=dict)
    """Weights to take from other checkpoints, under any names."""


class TrainConfig(ModelConfig, task="train", builds="runtime.tasks.train:run"):
    """Trains a model, going on from the newest checkpoint if there is one.

    If `training.world_size` is above 1, the ranks are started with torchrun, unless torchrun has started this process.

    Flat keys, as in `++num_epochs 3`, change one option of `training` each. Where the names differ, `num_epochs` is
    `epochs`, `batch_size` is `batch_labels` (in samples, frames or labels), `batching` is `ordering`,
    `accum_grad_multiple_step` is `accumulation`, `torch_amp` is `precision`, `param_sync_step` is `average_every` and
    `random_seed` is `seed`. A config without `training` needs `num_epochs`, `optimizer`, `schedule` and a batch size,
    and clips gradients only if it sets a limit.
    """

    import_model_train_epoch1: File | None = None
    """The weights to start from."""
    preload_from_files: Mapping[str, Preload] = dataclasses.field(default_factory=dict)
    """Weights to take from other checkpoints at the start, under any names."""

    train: File | Source | Mix
    dev: File | Source | None = None
    eval_datasets: Mapping[str, File | Source] = dataclasses.field(default_factory=dict)
    """Further dev sets, by name."""
    min_seq_length: Count | Mapping[str, Count] = 0
    """Shorter training sequences are left out. One limit for the longest stream, or one for each key."""
    max_seq_length: Count | Mapping[str, Count] = 0
    """Likewise for longer ones. 0 is no limit."""

    training: Training
    dynamic_learning_rate: Callable[..., float] | None = None
    """Gives each step's rate from `learning_rate`, `global_train_step`, `epoch` and `epoch_continuous`."""
    gradient_clip: Positive | None = None
    """The limit of each element of the gradient, applied before that of the norm."""
    nodes: Unhashed[PositiveInt] = 1
    """The ranks are spread over this many nodes, on each of which srun runs this config."""

    model: File
    """The prefix of checkpoints: "models/epoch" gives "models/epoch.001.pt"."""
    learning_rate_file: File | None = None
    """Gets each epoch's rate and scores. By default, "learning_rates" beside the checkpoints."""
    progress_file: File | None = None
    """Gets the share of the work that is done and the time left, as JSON."""
    cleanup_old_models: Unhashed[Cleanup | None] = None
    """Remove checkpoints after each epoch."""
    setup: File | None = None
    """The setup that is asked which checkpoints it needs. By default the one that holds the config file."""
    needed_epochs: Sequence[PositiveInt] = ()
    """No cleanup removes these. A Train job lists those that its graph uses."""
    checkpoint_seconds: Unhashed[NonNegative] = 900
    """How often the state is saved within an epoch."""
    activation_checkpointing: Unhashed[bool] = False
    """Recompute each block in the backward pass, which saves memory and costs about a third more time."""
    use_tensorboard: Unhashed[bool] = False
    """Write curves into "tensorboard" beside the checkpoints. Needs the extra of that name."""
    num_workers: Unhashed[Count] = 1
    """Data loader processes. Unless this is set, a job with a GPU starts one for each of its cores but one."""

    @classmethod
    def key_types(cls) -> dict[str, Any]:
        return super().key_types() | {key: flat.hint for key, flat in FLAT_KEYS.items()}

    @classmethod
    def absent_keys(cls, given: Collection[str]) -> list[str]:
        absent = super().absent_keys(given)
        if "training" in absent and any(key in given for key in FLAT_KEYS):
            absent.remove("training")
            absent += [key for key in REQUIRED_KEYS if key not in given]
        return absent

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> Self:
        """Flat keys, such as `num_epochs`, change the `training`, or make one if there is none."""
        training = coerce(keys["training"], Training, "training") if "training" in keys else None
        training = with_flat_keys(training, {key: value for key, value in keys.items() if key in FLAT_KEYS})
        if "training" not in keys:
            training = rounded_down(training, keys["model_def"])
        fields = {key: value for key, value in keys.items() if key not in FLAT_KEYS}
        return super().from_keys(fields | {"training": training})

    def validate(self) -> None:
        if "train" in self.eval_datasets:
            raise SpecError('eval_datasets cannot have a set named "train". Call it "devtrain", for example.')
        if not is_deferred(ranks := self.training.world_size) and ranks % self.nodes:
            raise SpecError(f"world_size ({ranks}) must be a multiple of the number of nodes ({self.nodes})")


class PrepareTrainingConfig(TrainConfig, task="nop_init_net_train", builds="runtime.tasks.nop_init_net_train:run"):
    """Sets up the model, the optimiser and the data, and trains nothing."""


class SelectCheckpointConfig(Config, task="select_checkpoint", builds="runtime.tasks.select_checkpoint:run"):
    """Links the checkpoint of the epoch with the lowest score."""

    model: File
    """The prefix of the checkpoints."""
    learning_rate_file: File
    key: str | None = None
    """A score such as "dev_loss_ctc". By default, the first loss on dev."""
    index: Count = 0
    """0 is the best epoch, 1 the second best."""
    output_file: File
    epoch_file: File
    """Gets the number of the epoch."""


class ChooseConfig(Config, task="choose_checkpoint", builds="runtime.tasks.choose_checkpoint:run"):
    """Links the checkpoint with the lowest value."""

    checkpoints: Sequence[File]
    values: Sequence[float]
    """One for each checkpoint."""
    output_file: File
    index_file: File
    """Gets the index of the winner, from 0."""

    def validate(self) -> None:
        if len(self.checkpoints) != len(self.values):
            raise SpecError(f"There are {len(self.checkpoints)} checkpoints, but {len(self.values)} values")


class AverageConfig(Config, task="average", builds="runtime.tasks.average:run"):
    """Averages the weights of checkpoints."""

    checkpoints: Sequence[File]
    output_file: File


class CleanupConfig(Config, task="cleanup_old_models", builds="runtime.tasks.cleanup_old_models:run"):
    """Removes checkpoints of a training, after listing them and asking.

    In a job's folder, it also keeps each epoch that a job of any config, a job in work/ or a link in output/ names.
    A job that has yet to read the whole folder keeps all, and a BestCheckpoint those that it can choose. In a copied
    setup it works on the copy, and it refuses checkpoints that the setup only links to.
    """

    model: File
    """The prefix of the checkpoints."""
    learning_rate_file: File | None = None
    """By default, "learning_rates" beside the checkpoints."""
    cleanup_old_models: Cleanup = Cleanup()
    needed_epochs: Sequence[PositiveInt] = ()
    """These stay too."""
    setup: File | None = None
    """The setup that is asked which checkpoints it needs. By default the one that holds the config file, or else the
    current folder."""
    confirmed: bool = False
    """Do not ask."""
    dry_run: bool = False
    """Only list them."""
