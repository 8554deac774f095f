"""What all models of audio share: features, augmentation and an encoder."""

from collections.abc import Sequence

from torch import Tensor, nn

from runtime import specs
from runtime.models.encoders.blstm import Blstm
from runtime.models.encoders.conformer import Conformer
from runtime.models.features.log_mel import LogMel, SpecAugment
from runtime.specs.models import AcousticModel as AcousticModelSpec
from runtime.specs.models import Encoder


class AcousticModel(nn.Module):
    def __init__(self, spec: AcousticModelSpec, tapped_layers: Sequence[int] = ()) -> None:
        super().__init__()
        self.sample_rate = spec.features.sample_rate
        self.features = LogMel(spec.features)
        hop_seconds = self.features.hop / self.sample_rate
        self.spec_augment = SpecAugment(spec.spec_augment, hop_seconds) if spec.spec_augment else None
        self.encoder = build_encoder(spec.encoder, spec.features.bins, tapped_layers)
        self.frame_seconds = hop_seconds * self.encoder.stride

    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, encoder.output_dim] and their lengths."""
        return self.encoder(*self.augmented_features(audio, lengths))

    def augmented_features(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        features, lengths = self.features(audio, lengths)
        if self.spec_augment:
            features = self.spec_augment(features, lengths)
        return features, lengths


def build_encoder(spec: Encoder | specs.Ref, input_dim: int, tapped_layers: Sequence[int] = ()) -> Blstm | Conformer:
    """An encoder of the user's own gets `input_dim`, and has `stride`, `output_dim` and `forward` as ours do."""
    if isinstance(spec, specs.Blstm):
        return Blstm(spec, input_dim, tapped_layers)
    if isinstance(spec, specs.Conformer):
        return Conformer(spec, input_dim, tapped_layers)
    assert isinstance(spec, specs.Ref)
    encoder = spec.build(input_dim=input_dim)
    if absent := [name for name in ("stride", "output_dim") if not hasattr(encoder, name)]:
        raise specs.SpecError(f"The encoder {spec.target} must set the attribute {' and '.join(absent)}")
    return encoder
