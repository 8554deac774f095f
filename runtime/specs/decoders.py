"""Models that look at the labels so far: transducers, attention encoder-decoders and neural language models."""

from collections.abc import Set
from typing import ClassVar

from runtime.specs._base import Spec
from runtime.specs._types import Count, Fraction, NonNegative, Positive, PositiveInt, SpecError, is_deferred
from runtime.specs.models import Ability, EndToEndModel, ModelDef
from runtime.specs.ref import Ref


class Decoder(Spec):
    """The base of decoders and predictors. Builds a `runtime.models.Decoder` or `AttendingDecoder`."""

    attends: ClassVar[bool] = False
    """Whether it can attend to an encoder's frames, and so be the decoder of an `Attention`."""


class StatelessDecoder(
    Decoder, kind="stateless-decoder/1", builds="runtime.models.decoders.stateless:StatelessDecoder"
):
    """Sees the last `context` labels and nothing before them."""

    dim: PositiveInt = 256
    context: PositiveInt = 2
    dropout: Fraction = 0.1


class LstmDecoder(Decoder, kind="lstm-decoder/1", builds="runtime.models.decoders.lstm:LstmDecoder"):
    """LSTM layers over label embeddings of the same size."""

    layers: PositiveInt
    dim: PositiveInt
    dropout: Fraction = 0.1


class TransformerDecoder(
    Decoder, kind="transformer-decoder/1", builds="runtime.models.decoders.transformer:TransformerDecoder"
):
    """Causal Transformer blocks with sinusoidal positions, and layer norm before each part."""

    layers: PositiveInt
    dim: PositiveInt
    heads: PositiveInt
    feed_forward_factor: PositiveInt = 4
    """The width of the feed-forward layers, as a multiple of `dim`."""
    dropout: Fraction = 0.1
    attention_dropout: Fraction = 0.0
    """Of the attention weights."""

    attends = True

    def validate(self) -> None:
        if self.dim % self.heads or self.dim % 2:
            raise SpecError(f"TransformerDecoder.dim ({self.dim}) must be even, and a multiple of heads ({self.heads})")


class Transducer(EndToEndModel, kind="transducer/1", builds="runtime.models.families.transducer:Transducer"):
    """RNN-T: a joint network predicts a label or the blank from a frame and the labels so far."""

    joint_dim: PositiveInt
    """The joint network adds projections of a frame and of the predictor's output to this size, and applies ReLU."""
    predictor: Decoder | Ref = StatelessDecoder()
    monotonic: bool = False
    """Each frame emits exactly one symbol. In the standard topology, it emits any number of labels and a blank."""
    ctc_scale: NonNegative = 0.3
    """The weight of a CTC loss on the encoder's output. With 0, there is no CTC output layer."""
    prune: PositiveInt | None = None
    """Train with the pruned RNN-T loss, on so many label positions at each frame. 5 is usual. The loss on dev is then
    pruned too. An utterance with more than `prune - 1` labels per frame is left out, and named in the log. By default,
    the loss is exact and computed in chunks."""
    simple_scale: Positive = 0.5
    """With `prune`: the weight of the loss "simple". Its joint network chooses those positions, and no search uses it.
    To start from a model without one, use `Preload(ignore_missing=True)`."""
    prune_warmup_steps: Count = 2000
    """With `prune`: the batches over which the pruned loss's weight rises from 0.1 to 1."""

    exported_parts = ("predictor", "joint")

    def abilities(self) -> Set[Ability]:
        return {"search", "lattices", "internal_lm", "export", *_with_ctc(self.ctc_scale, "alignment", "outputs")}

    def validate(self) -> None:
        super().validate()
        _require_ctc_for_consistency(self)
        if self.prune == 1:
            raise SpecError("Transducer.prune must be at least 2, such as 5: a label leads to the next position")


class Attention(EndToEndModel, kind="attention/1", builds="runtime.models.families.attention:Attention"):
    """An encoder-decoder model, whose decoder attends to the frames."""

    decoder: TransformerDecoder | Decoder | Ref
    label_smoothing: Fraction = 0.1
    """In training only: the loss "ce" on dev is the plain cross entropy."""
    ctc_scale: NonNegative = 0.3
    """The weight of a CTC loss on the encoder's output. `BeamSearch(ctc=True)` and exact word times need it."""

    exported_parts = ("decoder",)

    def abilities(self) -> Set[Ability]:
        return {"search", "internal_lm", "export", *_with_ctc(self.ctc_scale, "alignment", "outputs", "joint_ctc")}

    def validate(self) -> None:
        super().validate()
        _require_ctc_for_consistency(self)
        if isinstance(self.decoder, Decoder) and not self.decoder.attends:
            raise SpecError(
                f"Attention.decoder must attend to the frames, which {type(self.decoder).__name__} does not. "
                "Use a TransformerDecoder, or a decoder of your own that sets attends = True."
            )


def _require_ctc_for_consistency(model: Transducer | Attention) -> None:
    if model.consistency and not model.ctc_scale:
        raise SpecError(f"{type(model).__name__}.consistency compares CTC outputs. Set a ctc_scale above 0.")


def _with_ctc(scale: float, *abilities: Ability) -> tuple[Ability, ...]:
    return abilities if is_deferred(scale) or scale else ()


class NeuralLm(ModelDef, kind="neural-lm/1", builds="runtime.models.families.lm:NeuralLm"):
    """A language model. It trains on a text file with one sentence per line, in batches of `Training.batch_labels`."""

    decoder: Decoder | Ref
    tie_embeddings: bool = False
    """The output layer uses the weights of the decoder's `embedding`."""

    def abilities(self) -> Set[Ability]:
        return {"language_model", "export"}
