"""Acoustic models: features, encoders and output layers."""

import dataclasses
from collections.abc import Mapping, Sequence, Set
from typing import ClassVar, Literal, TypeAlias

from runtime.specs._base import Spec, is_ours
from runtime.specs._types import Count, File, Fraction, NonNegative, Positive, PositiveInt, SpecError
from runtime.specs.ref import Ref
from runtime.specs.vocabulary import Vocabulary


def require_odd(kernel: int, where: str) -> None:
    if kernel % 2 == 0:
        raise SpecError(f"{where} must be odd, so that it has a centre, not {kernel}")


class Features(Spec):
    """The base of feature extractors. Builds a `runtime.models.Features`."""


class LogMel(Features, kind="log-mel/1", builds="runtime.models.features.log_mel:LogMel"):
    """Log-mel energies. Audio is resampled to `sample_rate`."""

    sample_rate: PositiveInt = 16000
    bins: PositiveInt = 80
    window_seconds: Positive = 0.025
    hop_seconds: Positive = 0.010
    normalize: Literal["per_bin", "overall", "corpus", "speaker", "none"] = "per_bin"
    """To zero mean and unit variance.

    - "per_bin": each bin, within each utterance.
    - "overall": all bins together, within each utterance. That keeps the shape of the spectrum, which on utterances
      of a word or two says more about the word than about the channel.
    - "corpus": each bin, by statistics that the model's first training takes of its data. They stay in the checkpoint.
    - "speaker": each bin, over up to two minutes of that speaker in the corpus at hand. No transcripts are needed, so
      that holds for test speakers too. Where no speaker is known, as in `merope transcribe`, a server or an export,
      it warns and is "per_bin", which the model was not trained on. JoinUtterances needs `same_speaker` to keep it.
    """

    def validate(self) -> None:
        if not 1 / self.sample_rate <= self.hop_seconds <= self.window_seconds:
            raise SpecError("LogMel.hop_seconds must lie between one sample and window_seconds")


class SpecAugment(Spec, kind="spec-augment/1", builds="runtime.models.features.spec_augment:SpecAugment"):
    """Time and frequency masking, in training only. Time warping is the transform `TimeWarp`."""

    time_masks_per_second: NonNegative = 1.0
    """Sets the number of time masks by the utterance's duration."""
    max_frames: Count = 20
    """The widest time mask, in feature frames."""
    frequency_masks: Count = 2
    """For each utterance."""
    max_bins: Count = 15
    """The widest frequency mask."""
    min_time_masks: Count = 0
    """The lower limit of an utterance's number of time masks."""
    max_time_masks: Count | None = None
    """The upper limit."""
    max_share: Fraction | None = None
    """The share of its utterance that one time mask may cover. No mask ever covers more than half."""
    max_total_share: Fraction | None = None
    """The same for all time masks together. On average they are half as wide as they may be."""
    probability: NonNegative = 1.0
    """The probability that an utterance is masked at all."""

    def validate(self) -> None:
        if self.probability > 1:
            raise SpecError(f"SpecAugment.probability is at most 1, not {self.probability:g}")
        if self.max_time_masks is not None and self.min_time_masks > self.max_time_masks:
            raise SpecError(
                f"SpecAugment.min_time_masks is {self.min_time_masks}, "
                f"which is above its max_time_masks of {self.max_time_masks}"
            )


class Subsampling(Spec, kind="subsampling/1"):
    """Strided convolutions that lower the frame rate by the product of `strides`.

    CTC needs at least one frame for each label, so characters may need less subsampling than subwords.
    """

    strides: Sequence[PositiveInt] = (2, 2)
    channels: PositiveInt | None = None
    """By default, the encoder's `dim`."""
    kernel: PositiveInt = 3
    over_frequency: bool = False
    """Convolve over frequency too (2-D, halving the bins in each layer), as large Conformers do. It costs more."""

    def validate(self) -> None:
        require_odd(self.kernel, "Subsampling.kernel")


class Encoder(Spec):
    """The base of encoders. Builds a `runtime.models.Encoder`, whose output does not depend on the batch."""

    def inner_layers(self) -> Sequence[int]:
        """The layers before the last whose outputs it can give, for `intermediate_ctc`. They count from 1."""
        return ()

    def check_input(self, features: Features | Ref, spec_augment: SpecAugment | Ref | None) -> None:
        """Raise SpecError if it cannot read what these give."""


class Blstm(Encoder, kind="blstm/1", builds="runtime.models.encoders.blstm:Blstm"):
    """Bidirectional LSTM layers of `dim` cells in each direction.

    `intermediate_ctc` cuts it into several LSTMs, so a model that preloads its weights needs the same layers there.
    """

    layers: PositiveInt
    dim: PositiveInt
    dropout: Fraction = 0.1
    subsampling: Subsampling = Subsampling()

    def inner_layers(self) -> Sequence[int]:
        return range(1, self.layers)


class Conformer(Encoder, kind="conformer/1", builds="runtime.models.encoders.conformer:Conformer"):
    """Conformer blocks with rotary positions, and layer norm where the original has batch norm."""

    layers: PositiveInt
    dim: PositiveInt
    heads: PositiveInt
    """`dim` must be a multiple of twice this."""
    feed_forward_factor: PositiveInt = 4
    """The width of the feed-forward layers, as a multiple of `dim`."""
    kernel: PositiveInt = 31
    """Of the depthwise convolution, in frames. It must be odd."""
    dropout: Fraction = 0.1
    subsampling: Subsampling = Subsampling()
    attention_dropout: Fraction = 0.0
    """Of the attention weights. On a GPU it rules out flash attention."""
    stochastic_depth: Fraction = 0.0
    """The probability that an utterance skips the last block in training. It rises linearly over the blocks."""

    def inner_layers(self) -> Sequence[int]:
        return range(1, self.layers)

    def validate(self) -> None:
        require_odd(self.kernel, "Conformer.kernel")
        if self.dim % (2 * self.heads):
            raise SpecError(f"Conformer.dim ({self.dim}) must be a multiple of twice its heads ({self.heads})")


class ConvNext(Encoder, kind="convnext/1", builds="runtime.models.encoders.convnext:ConvNext"):
    """ConvNeXt blocks: convolutions alone.

    It suits a few hours of speech. Its receptive field is `layers * (kernel - 1) / 2` frames on each side, whatever
    the length of the audio.
    """

    layers: PositiveInt
    dim: PositiveInt
    kernel: PositiveInt = 7
    """Of the depthwise convolution, in frames. It must be odd."""
    feed_forward_factor: PositiveInt = 2
    """The width of the feed-forward layers, as a multiple of `dim`."""
    dropout: Fraction = 0.1
    stochastic_depth: Fraction = 0.0
    """As in Conformer."""
    subsampling: Subsampling = Subsampling()

    def inner_layers(self) -> Sequence[int]:
        return range(1, self.layers)

    def validate(self) -> None:
        require_odd(self.kernel, "ConvNext.kernel")


Ability: TypeAlias = Literal[
    "search",
    "lexicon_search",
    "lattices",
    "internal_lm",
    "joint_ctc",
    "alignment",
    "outputs",
    "language_model",
    "export",
]

_PURPOSES: dict[Ability, tuple[str, str]] = {
    "search": ("recognise audio", "An Hmm needs a LexiconSearch, and a language model is for BeamSearch(lm=...)."),
    "lexicon_search": ("be searched through a lexicon", "That is for CTC and the Hmm. Use BeamSearch."),
    "internal_lm": ("give an internal_lm", "It has no decoder. For CTC, subtract the prior instead."),
    "joint_ctc": ("be searched with BeamSearch(ctc=True)", "That is for an Attention model with a ctc_scale above 0."),
    "lattices": ("give lattices", "They take CTC or a transducer. Rescore works on the N-best lists of any model."),
    "alignment": ("align transcripts", "That takes an Hmm, or CTC outputs: a ctc_scale above 0."),
    "outputs": ("give scores for each frame", "That takes CTC outputs: a ctc_scale above 0."),
    "language_model": ("serve as a language model", "To combine two acoustic models, use Rescore with the corpus."),
    "export": ("be exported", "Use its checkpoint with merope transcribe or merope serve."),
}


class ModelDef(Spec):
    """The base of model families. Builds a `runtime.models.Model`."""

    needs_vocabulary: ClassVar[bool] = True
    exported_parts: ClassVar[Sequence[str]] = ()
    """The ONNX files that an export has beside the main one."""

    def abilities(self) -> Set[Ability]:
        """What the model can do beyond being trained. A job that needs more is refused while the graph is built."""
        return set()


def require_ability(model_def: ModelDef | Ref, ability: Ability) -> None:
    """What a Ref can do shows only when its job runs."""
    if isinstance(model_def, ModelDef) and ability not in model_def.abilities():
        purpose, advice = _PURPOSES[ability]
        if not is_ours(type(model_def)):
            advice = f"If it can, list {ability!r} in its abilities(): see Merope's docs/own-model.md."
        raise SpecError(f"This {type(model_def).__name__} cannot {purpose}. {advice}")


class AcousticModel(ModelDef):
    """A model of audio: features, an encoder, and what the subclass puts on top."""

    encoder: Encoder | Ref
    features: LogMel | Features | Ref = LogMel()
    spec_augment: SpecAugment | Ref | None = None

    def validate(self) -> None:
        if isinstance(self.encoder, Encoder):
            self.encoder.check_input(self.features, self.spec_augment)


def has_features(model_def: object) -> bool:
    """Whether the spec alone tells that the model reads audio."""
    return isinstance(model_def, AcousticModel)


def log_mel_of(model_def: object) -> LogMel | None:
    """Only of these features is the sample rate known before they are built."""
    features = model_def.features if isinstance(model_def, AcousticModel) else None
    return features if isinstance(features, LogMel) else None


class EndToEndModel(AcousticModel):
    """A model that goes from audio straight to labels: CTC, a transducer, or an attention encoder-decoder."""

    intermediate_ctc: Mapping[PositiveInt, Positive] = dataclasses.field(default_factory=dict)
    """The weights of CTC losses on inner layers of the encoder, counting from 1, such as {6: 0.3}. They are logged as
    "ctc_6" and so on."""
    consistency: NonNegative = 0.0
    """Consistency-regularised CTC (CR-CTC): the weight, relative to that of the CTC loss, of the divergence between two
    views of each utterance. Each is then encoded twice. The paper has 0.2, with 2.5 times the usual time
    masking."""
    consistency_warmup_steps: Count = 0
    """Over so many batches, counting those of all ranks, that weight rises from 0."""

    def validate(self) -> None:
        super().validate()
        if self.intermediate_ctc and isinstance(self.encoder, Encoder):
            inner = self.encoder.inner_layers()
            if any(layer not in inner for layer in self.intermediate_ctc):
                raise SpecError(
                    f"intermediate_ctc names the layers {sorted(self.intermediate_ctc)}. Each must come before the "
                    f"last layer, and be one that this {type(self.encoder).__name__} offers: {list(inner)}."
                )


class Ctc(EndToEndModel, kind="ctc/1", builds="runtime.models.families.ctc:Ctc"):
    """One softmax over the labels and the blank for each frame, trained with the CTC loss."""

    def abilities(self) -> Set[Ability]:
        return {"search", "lexicon_search", "lattices", "alignment", "outputs", "export"}


class TrainedModel(Spec, kind="trained-model/1"):
    """A model with its weights and its vocabulary, as jobs take it and give it."""

    model_def: ModelDef | Ref
    vocabulary: Vocabulary
    checkpoint: File
