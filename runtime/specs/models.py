"""Acoustic models: features, encoders and output layers."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

from runtime.specs._base import Spec
from runtime.specs._types import Count, File, Fraction, NonNegative, Positive, PositiveInt, SpecError
from runtime.specs.ref import Ref
from runtime.specs.vocabulary import Vocabulary


def _require_odd(kernel: int, where: str) -> None:
    if kernel % 2 == 0:
        raise SpecError(f"{where} must be odd, so that it has a centre, not {kernel}")


class LogMel(Spec, kind="log-mel/1"):
    """Log-mel energies. Audio is resampled to `sample_rate`."""

    sample_rate: PositiveInt = 16000
    bins: PositiveInt = 80
    window_seconds: Positive = 0.025
    hop_seconds: Positive = 0.010
    normalize: Literal["per_bin", "overall", "none"] = "per_bin"
    """To zero mean and unit variance within each utterance. "overall" keeps the shape of the spectrum, which on
    utterances of a word or two says more about the word than about the channel."""

    def validate(self) -> None:
        if not 1 / self.sample_rate <= self.hop_seconds <= self.window_seconds:
            raise SpecError("LogMel.hop_seconds must lie between one sample and window_seconds")


class SpecAugment(Spec, kind="spec-augment/1"):
    """Zeroes random stretches of time and of frequency, in training only."""

    time_masks_per_second: NonNegative = 1.0
    max_frames: Count = 20
    frequency_masks: Count = 2
    max_bins: Count = 15


class Subsampling(Spec, kind="subsampling/1"):
    """Strided convolutions that lower the frame rate by the product of `strides`."""

    strides: Sequence[PositiveInt] = (2, 2)
    channels: PositiveInt | None = None
    """By default, the encoder's `dim`."""
    kernel: PositiveInt = 3
    over_frequency: bool = False
    """Convolve over frequency too (2-D, halving the bins in each layer), as large Conformers do. It costs more."""

    def validate(self) -> None:
        _require_odd(self.kernel, "Subsampling.kernel")


class Encoder(Spec):
    """Turns features into fewer, wider frames. The output for an utterance does not depend on its batch."""


class Blstm(Encoder, kind="blstm/1"):
    """Bidirectional LSTM layers of `dim` cells in each direction."""

    layers: PositiveInt
    dim: PositiveInt
    dropout: Fraction = 0.1
    subsampling: Subsampling = Subsampling()


class Conformer(Encoder, kind="conformer/1"):
    """Conformer blocks with rotary positions, and layer norm where the original has batch norm."""

    layers: PositiveInt
    dim: PositiveInt
    heads: PositiveInt
    feed_forward_factor: PositiveInt = 4
    kernel: PositiveInt = 31
    dropout: Fraction = 0.1
    subsampling: Subsampling = Subsampling()

    def validate(self) -> None:
        _require_odd(self.kernel, "Conformer.kernel")
        if self.dim % (2 * self.heads):
            raise SpecError(f"Conformer.dim ({self.dim}) must be a multiple of twice its heads ({self.heads})")


class ModelDef(Spec):
    """A network that Train can train."""


class AcousticModel(ModelDef):
    """A model of audio: features, an encoder, and what the subclass puts on top."""

    encoder: Encoder | Ref
    features: LogMel = LogMel()
    spec_augment: SpecAugment | None = None


class EndToEndModel(AcousticModel):
    """A model that goes from audio straight to labels: CTC, a transducer, or an attention encoder-decoder."""

    intermediate_ctc: Mapping[PositiveInt, Positive] = dataclasses.field(default_factory=dict)
    """The weight of a further CTC loss on inner layers of the encoder, counting from 1, such as {6: 0.3}."""

    def validate(self) -> None:
        layers = self.encoder.layers if isinstance(self.encoder, Blstm | Conformer) else 0
        if any(layer >= layers for layer in self.intermediate_ctc):
            raise SpecError(
                f"intermediate_ctc names the layers {sorted(self.intermediate_ctc)}. "
                "Each must come before the last layer of a Blstm or a Conformer."
            )


class Ctc(EndToEndModel, kind="ctc/1"):
    """One softmax over the labels and the blank for each frame, trained with the CTC loss."""


class TrainedModel(Spec, kind="trained-model/1"):
    """All that it takes to use a model."""

    model_def: ModelDef | Ref
    vocabulary: Vocabulary
    checkpoint: File
