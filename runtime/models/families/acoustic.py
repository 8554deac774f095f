"""A model of audio that is put together from parts: features, their masking and an encoder."""

from torch import Tensor

from runtime import specs
from runtime.models.families.audio import AudioModel
from runtime.models.protocols import Encoder, FeatureMasking
from runtime.models.slots import build_encoder, build_features
from runtime.parts import build_part
from runtime.text.tokenizer import Tokenizer


class AcousticModel(AudioModel):
    """Builds the spec's `features`, `spec_augment` and `encoder`, and has `tokenizer` and `num_classes`.

    A subclass adds its output layers, its `losses` and its `decoding`.
    """

    backbone = ("encoder.*",)

    def __init__(self, spec: specs.AcousticModel, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self.features = build_features(spec.features)
        self.sample_rate = self.features.sample_rate
        self.spec_augment: FeatureMasking | None = None
        if spec.spec_augment is not None:
            supplied = {"frame_seconds": self.features.frame_seconds}
            self.spec_augment = build_part(spec.spec_augment, FeatureMasking, supplied)
        self.encoder = self._build_encoder(spec)
        self.frame_seconds = self.features.frame_seconds * self.encoder.stride

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, encoder.output_dim] and their lengths."""
        return self.encoder(*self.augmented_features(audio, lengths))

    def augmented_features(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """What the encoder gets: features [B, T, D] and their lengths, masked in training."""
        features, lengths = self.features(audio, lengths)
        if self.spec_augment is not None:
            features = self.spec_augment(features, lengths)
        return features, lengths

    def _build_encoder(self, spec: specs.AcousticModel) -> Encoder:
        return build_encoder(spec.encoder, self.features.output_dim)
