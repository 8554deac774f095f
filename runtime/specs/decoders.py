"""Models that look at the labels so far: transducers, attention encoder-decoders and neural language models."""

from runtime.specs._base import Spec
from runtime.specs._types import Fraction, NonNegative, PositiveInt, SpecError
from runtime.specs.models import EndToEndModel, ModelDef
from runtime.specs.ref import Ref


class Decoder(Spec):
    """A network over the labels so far."""


class StatelessDecoder(Decoder, kind="stateless-decoder/1"):
    """Sees the last `context` labels and nothing before them."""

    dim: PositiveInt = 256
    context: PositiveInt = 2
    dropout: Fraction = 0.1


class LstmDecoder(Decoder, kind="lstm-decoder/1"):
    """LSTM layers over label embeddings of the same size."""

    layers: PositiveInt
    dim: PositiveInt
    dropout: Fraction = 0.1


class TransformerDecoder(Decoder, kind="transformer-decoder/1"):
    """Causal Transformer blocks with sinusoidal positions, and layer norm before each part."""

    layers: PositiveInt
    dim: PositiveInt
    heads: PositiveInt
    feed_forward_factor: PositiveInt = 4
    dropout: Fraction = 0.1

    def validate(self) -> None:
        if self.dim % self.heads or self.dim % 2:
            raise SpecError(f"TransformerDecoder.dim ({self.dim}) must be even, and a multiple of heads ({self.heads})")


class Transducer(EndToEndModel, kind="transducer/1"):
    """RNN-T: a joint network predicts a label or the blank from a frame and the labels so far."""

    joint_dim: PositiveInt
    predictor: Decoder | Ref = StatelessDecoder()
    monotonic: bool = False
    """Each frame emits exactly one symbol. In the standard topology, it emits any number of labels and a blank."""
    ctc_scale: NonNegative = 0.3
    """The weight of a CTC loss on the encoder's output. With 0, there is no CTC output layer."""


class Attention(EndToEndModel, kind="attention/1"):
    """An encoder-decoder model, whose decoder attends to the frames."""

    decoder: TransformerDecoder
    label_smoothing: Fraction = 0.1
    ctc_scale: NonNegative = 0.3
    """As in Transducer. `BeamSearch(ctc=True)` and exact word times need that output layer."""


class NeuralLm(ModelDef, kind="neural-lm/1"):
    """A language model. It trains on text, in batches of `Training.batch_labels`."""

    decoder: Decoder | Ref
    tie_embeddings: bool = False
    """The output layer uses the weights of the decoder's `embedding`."""
