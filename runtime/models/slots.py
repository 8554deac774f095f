"""What each slot of a model supplies to the part that fills it."""

from collections.abc import Sequence

from runtime import specs
from runtime.models.protocols import AttendingDecoder, Decoder, Encoder, Features, LayeredEncoder
from runtime.parts import build_part


def build_features(spec: specs.Features | specs.Ref) -> Features:
    """The module of a spec, for a model of your own: audio to features."""
    return build_part(spec, Features)


def build_encoder(spec: specs.Encoder | specs.Ref, input_dim: int) -> Encoder:
    """The module of a spec, for a model of your own: features of `input_dim` to frames."""
    return build_part(spec, Encoder, {"input_dim": input_dim})


def build_layered_encoder(spec: specs.Encoder | specs.Ref, input_dim: int, layers: Sequence[int]) -> LayeredEncoder:
    return build_part(spec, LayeredEncoder, {"input_dim": input_dim, "intermediate_layers": layers})


def build_decoder(spec: specs.Decoder | specs.Ref, num_classes: int) -> Decoder:
    """The module of a spec, for a model of your own: labels to the states that predict the next ones."""
    return build_part(spec, Decoder, {"num_classes": num_classes})


def build_attending_decoder(spec: specs.Decoder | specs.Ref, num_classes: int, encoder_dim: int) -> AttendingDecoder:
    return build_part(spec, AttendingDecoder, {"num_classes": num_classes, "encoder_dim": encoder_dim})
