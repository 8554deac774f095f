"""How a model is trained."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from runtime.specs._base import Spec
from runtime.specs._types import Count, File, Fraction, NonNegative, Positive, PositiveInt, SpecError
from runtime.specs.ref import Ref, require_code


class Optimizer(Spec):
    """Builds a `runtime.training.protocols.Optimizer`. Weight decay spares biases, norms and embeddings."""


class AdamW(Optimizer, kind="adamw/1", builds="runtime.training.optimizers:adamw"):
    """Adam with decoupled weight decay."""

    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    eps: Positive = 1e-8
    weight_decay: NonNegative = 0.01


class Sgd(Optimizer, kind="sgd/1", builds="runtime.training.optimizers:sgd"):
    """Stochastic gradient descent."""

    momentum: Fraction = 0.0
    weight_decay: NonNegative = 0.0


class Muon(Optimizer, kind="muon/1", builds="runtime.training.muon:Muon"):
    """Momentum whose matrices are orthogonalised, and AdamW for all else. It needs far fewer epochs than AdamW.

    Rates of one to three times AdamW's suit it. An update costs more, so batches should not be tiny.
    """

    momentum: Fraction = 0.9
    weight_decay: NonNegative = 0.05
    iterations: PositiveInt = 5
    """Of Newton-Schulz, for each update."""
    betas: tuple[Fraction, Fraction] = (0.9, 0.98)
    """For biases, norms, embeddings and depthwise convolutions."""


class ScaledAdam(Optimizer, kind="scaled-adam/1", builds="runtime.training.scaled_adam:ScaledAdam"):
    """Adam, whose rate is a share of each tensor's root mean square (RMS), and which learns each tensor's scale.

    It serves any model, at rates such as Eden's 0.045, and has no weight decay. Unlike icefall's, it does not clip
    gradients itself: `Training.gradient_clip_global_norm` does.
    """

    betas: tuple[Fraction, Fraction] = (0.9, 0.98)
    eps: Positive = 1e-8
    scale_rate: NonNegative = 0.1
    """The rate of the scales, and of parameters that are single numbers, relative to the schedule's."""
    min_rms: Positive = 1e-3
    """A smaller tensor, such as one that starts at zero, takes the steps of one with this RMS."""
    max_rms: Positive = 3.0
    """Likewise for a larger one, whose scale also stops growing."""

    def validate(self) -> None:
        if self.min_rms > self.max_rms:
            raise SpecError(f"ScaledAdam.min_rms is {self.min_rms:g}, which is above its max_rms of {self.max_rms:g}")


class Schedule(Spec):
    """The learning rate over the course of a training. Builds a `runtime.training.protocols.Schedule`."""


class Constant(Schedule, kind="constant/1", builds="runtime.training.schedules:Constant"):
    """One rate throughout."""

    rate: Positive


class OneCycle(Schedule, kind="one-cycle/1", builds="runtime.training.schedules:OneCycle"):
    """Rises in a straight line to `peak`, and falls until the last step."""

    peak: Positive
    warmup: Fraction = 0.2
    """The share of the training that the rise takes."""
    floor: Fraction = 0.01
    """The first and the last rate, as a share of the peak."""
    decay: Literal["linear", "cosine"] = "linear"


class InverseSqrt(Schedule, kind="inverse-sqrt/1", builds="runtime.training.schedules:InverseSqrt"):
    """Rises to `peak` over `warmup_steps` updates, then falls with the square root of their number."""

    peak: Positive
    warmup_steps: PositiveInt


class Eden(Schedule, kind="eden/1", builds="runtime.training.schedules:Eden"):
    """ScaledAdam's schedule. It falls with both the updates and the epochs, so it suits a wide range of batch sizes."""

    rate: Positive = 0.045
    decay_steps: Positive = 7500.0
    """icefall's `lr_batches`. Well beyond so many updates, the rate falls with the square root of their number."""
    decay_epochs: Positive = 3.5
    """icefall's `lr_epochs`: the same for epochs. With `partition_epoch`, each part counts as one."""
    warmup_steps: Count = 500
    warmup_start: Fraction = 0.5
    """The share of the rate that the warm-up starts from."""


class PerEpoch(Schedule, kind="per-epoch/1", builds="runtime.training.schedules:PerEpoch"):
    """One rate for each epoch. The last holds for any that follow."""

    rates: Sequence[Positive]

    def validate(self) -> None:
        if not self.rates:
            raise SpecError("PerEpoch needs at least one rate")


class Newbob(Schedule, kind="newbob/1", builds="runtime.training.schedules:Newbob"):
    """Multiplies the rate by `decay` after each epoch in which the dev loss fell too little."""

    rate: Positive
    decay: Fraction = 0.5
    threshold: float = -0.01
    """The rate decays when the change of the loss is above this."""
    relative: bool = True
    """Whether that change is divided by the new loss."""
    min_rate: NonNegative = 0.0
    key: str | None = None
    """The score to watch, such as "dev_loss_ctc". By default, the first loss on dev."""
    window: PositiveInt = 1
    """The change is averaged over this many epochs, which steadies it for sub-epochs."""
    interval: PositiveInt = 1
    """Epochs from one decision to the next."""
    first_rates: Sequence[Positive] = ()
    """The rates of the first epochs, as a warm-up. Decisions start from the last of them."""


class Transform(Spec):
    """An augmentation of the training data. Builds a `runtime.data.transforms.Transform`."""


class Preload(Spec, kind="preload/1"):
    """Some weights of another checkpoint. It is an error if none of them matches the model."""

    filename: File
    prefix: str = ""
    """Prepended to the stored names. Only the model's weights that start with it are loaded."""
    ignore_missing: bool = False
    """Allow weights of the model that the file lacks."""
    ignore_params: Sequence[str] = ()
    """Names or patterns, such as "ctc_output.*", to leave as they are."""
    ignore_params_prefixes: Sequence[str] = ()
    """Likewise, by the start of their names."""
    var_name_mapping: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The stored name for a name in the model."""
    checkpoint_key: str | None = "model"
    """The entry of the file that holds the weights, or None for the whole file."""


class Lora(Spec, kind="lora/1"):
    """Low-rank adapters on the linear layers of the model's backbone, whose own weights are frozen.

    The backbone is the encoder, or all of Whisper or of a language model. Other parts, such as a new output layer,
    are trained in full. Needs the extra `lora`.
    """

    rank: PositiveInt = 8
    alpha: Positive = 16.0
    """An adapter's output is scaled by `alpha / rank`."""
    dropout: Fraction = 0.0
    modules: Sequence[str] = ("*",)
    """Patterns of the layers to adapt, such as "*.q_proj"."""
    also_train: Sequence[str] = ()
    """Patterns of parameters of the backbone that are trained whole, such as "*layer_norm*"."""

    def validate(self) -> None:
        if not self.modules:
            raise SpecError('Lora.modules needs at least one pattern, such as "*.q_proj"')


class Training(Spec, kind="training/1"):
    """All that decides the result of a training, apart from the model and the data."""

    epochs: PositiveInt
    """With `partition_epoch`, the number of sub-epochs."""
    optimizer: Optimizer | Ref
    schedule: Schedule | Ref
    batch_seconds: Positive | None = None
    """For audio: the longest duration in a batch times the number of its utterances."""
    batch_labels: PositiveInt | None = None
    """For text: the same, in labels. For features from an HDF file, in frames; in a config, also samples."""
    max_seqs: PositiveInt | None = None
    """The most sequences in a batch."""
    ordering: str = "laplace:.1000"
    """ "sorted", "sorted_reverse", "random", "default", "reverse", "laplace:BINS" or "laplace:.SEQUENCES_PER_BIN".
    Laplace ordering shuffles the sequences into bins, and sorts those by length, up and down in turn. On a small
    corpus, use bins of a few batches, such as "laplace:.50"."""
    partition_epoch: PositiveInt = 1
    """Cuts each pass over the data into this many epochs."""
    speed_perturbation: Sequence[Positive] = ()
    """Speeds to draw from for each utterance, such as (0.9, 1.0, 1.1)."""
    transforms: Sequence[Transform | Ref] = ()
    """Applied to the training data in this order, after `speed_perturbation` and before `chunking`."""
    chunking: str | None = None
    """Trains on pieces of the sequences: "SIZE:STEP", in frames. For data with a label for each frame, and not with
    `speed_perturbation`."""
    accumulation: PositiveInt = 1
    """Gradient accumulation: batches for each update, on each rank."""
    gradient_clip_global_norm: Positive | None = 5.0
    """The limit of the gradients' joint L2 norm."""
    precision: Literal["float32", "tf32", "bfloat16", "float16"] = "float32"
    """ "tf32" is float32, whose matrix products a GPU rounds to 10 bits. The last two use autocast, and "float16" a
    gradient scaler."""
    skip_non_finite: Count = 0
    """So many updates of each epoch may be skipped, on all ranks, because a loss or a gradient is NaN or infinite.
    `learning_rates` counts them. With `average_every`, each rank skips its own, and those of rank 0 are counted."""
    freeze: Sequence[str] = ()
    """Patterns, such as "encoder.*", of parameters that are not trained."""
    freeze_updates: Mapping[str, Count] = dataclasses.field(default_factory=dict)
    """Patterns of parameters, each with the number of first updates that leave them as they are."""
    rate_scales: Mapping[str, Positive] = dataclasses.field(default_factory=dict)
    """Patterns of parameters, each with a factor for their learning rate. Where several match, they multiply."""
    lora: Lora | None = None
    world_size: PositiveInt = 1
    """The number of data-parallel processes (ranks), usually one for each GPU."""
    average_every: PositiveInt | None = None
    """Ranks average their parameters after this many updates, rather than their gradients before each. Only the
    optimiser state of rank 0 is saved, so resuming is then not exact."""
    seed: Count = 42
    """Of the order, augmentation and dropout. `asr.train` also initialises the weights with it."""
    min_seconds: Positive | None = None
    """Shorter training utterances are left out, before any augmentation, and counted in the log."""
    max_seconds: Positive | None = None
    """Likewise for longer ones."""
    min_labels: PositiveInt | None = None
    """Likewise by their labels. In text, the end of the sentence is one. For audio, a limit on labels tokenises all
    transcripts at each start."""
    max_labels: PositiveInt | None = None
    """As `min_labels`."""
    ema_decay: Fraction | None = None
    """Keep an exponential moving average of the weights, over about the last 1 / (1 - ema_decay) updates, and at most
    the last tenth of those made. The average is what dev scores and what `epoch.NNN.pt` holds, so it is what is
    chosen, averaged further and decoded. Running statistics, such as a prior, are not averaged."""

    def validate(self) -> None:
        if (self.batch_seconds is None) == (self.batch_labels is None):
            raise SpecError("Training needs either batch_seconds, for audio, or batch_labels, for text")
        limits = {"seconds": (self.min_seconds, self.max_seconds), "labels": (self.min_labels, self.max_labels)}
        for unit, (least, most) in limits.items():
            if least is not None and most is not None and least > most:
                raise SpecError(f"Training.min_{unit} is {least}, which is above its max_{unit} of {most}")
        check_ordering(self.ordering, "Training.ordering")
        check_chunking(self.chunking, self.speed_perturbation)
        for part in (self.optimizer, self.schedule, *self.transforms):
            if isinstance(part, Spec):
                require_code(part)


def check_ordering(ordering: str, where: str) -> None:
    if not re.fullmatch(r"default|reverse|sorted|sorted_reverse|random|laplace(:\.?[1-9]\d*)?", ordering):
        raise SpecError(
            f'{where} must be "default", "reverse", "sorted", "sorted_reverse", "random", "laplace:BINS" or '
            f'"laplace:.SEQUENCES_PER_BIN", not {ordering!r}'
        )


def check_chunking(chunking: str | None, speeds: Sequence[float]) -> None:
    if chunking is not None:
        parse_chunking(chunking)
        if speeds:
            raise SpecError("chunking cannot go with speed_perturbation, which moves the frames. Leave one out.")


def parse_chunking(chunking: str) -> tuple[int, int]:
    """The size and the step. Without a step, chunks do not overlap."""
    if not (match := re.fullmatch(r"([1-9]\d*)(?::([1-9]\d*))?", chunking)):
        raise SpecError(f'chunking must be "SIZE:STEP" in frames, such as "100:50", not {chunking!r}')
    return int(match[1]), int(match[2] or match[1])
