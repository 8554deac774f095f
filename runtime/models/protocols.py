"""What the parts of a model have. Each is a `torch.nn.Module`, and `runtime.testing` has a contract test for each."""

from typing import Protocol

from torch import Tensor

from runtime.search.state import State


class Features(Protocol):
    """Built with `(spec)`."""

    sample_rate: int
    frame_seconds: float
    output_dim: int

    def __call__(self, audio: Tensor, lengths: Tensor, /) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to features [B, T, output_dim] and their lengths. Padding never reaches a frame."""


class FeatureMasking(Protocol):
    """What stands in `spec_augment`. Built with `(spec, frame_seconds)`."""

    def __call__(self, features: Tensor, lengths: Tensor, /) -> Tensor:
        """[B, T, D] to the same shape. In evaluation mode, it changes nothing."""


class Encoder(Protocol):
    """Built with `(spec, input_dim)`."""

    stride: int
    """Input frames for each output frame."""
    output_dim: int

    def __call__(self, features: Tensor, lengths: Tensor, /) -> tuple[Tensor, Tensor]:
        """[B, T, input_dim] to [B, T', output_dim] and their lengths. Padding never reaches a frame."""


class LayeredEncoder(Encoder, Protocol):
    """An encoder for `intermediate_ctc`. It is also given `intermediate_layers`, which rise and count from 1."""

    def layer_outputs(self, features: Tensor, lengths: Tensor, /) -> tuple[list[Tensor], Tensor]:
        """The output [B, T', output_dim] of each of those layers and then of the last, and their lengths."""


class Decoder(Protocol):
    """A transducer's predictor, or the body of a language model. Built with `(spec, num_classes)`.

    It computes the same in two ways: on whole sequences, for training, and one label at a time, for searching.
    A sequence's first input is the last class, which stands for its start.

    The state is tensors, in any tuples, lists and dicts, whose first axis has one row for each hypothesis. Hypotheses
    differ in length, so a state that grows is padded with zeros at its end, and must hold the lengths too.
    """

    output_dim: int

    def __call__(self, inputs: Tensor, /) -> Tensor:
        """[N, U] to [N, U, output_dim]. No output depends on a later input."""

    def initial_state(self, rows: int, /) -> State:
        """The state of `rows` hypotheses before their first input."""

    def step(self, inputs: Tensor, state: State, /) -> tuple[Tensor, State]:
        """[N] to [N, output_dim], and the next state. It may write into `state`."""


class AttendingDecoder(Protocol):
    """The decoder of an attention model. Built with `(spec, num_classes, encoder_dim)`.

    The N rows are the same number of hypotheses for each of the B utterances, in their order. Without `memory`, the
    decoder hears nothing, which gives its internal LM.
    """

    output_dim: int

    def attend_to(self, encoded: Tensor, lengths: Tensor, /) -> State:
        """The memory: whatever the decoder keeps of the frames [B, T, encoder_dim] while it decodes."""

    def __call__(self, inputs: Tensor, memory: State, /) -> Tensor:
        """[N, U] to [N, U, output_dim]."""

    def initial_state(self, rows: int, /) -> State:
        """As in `Decoder`."""

    def step(self, inputs: Tensor, state: State, memory: State, /) -> tuple[Tensor, State]:
        """As in `Decoder`."""
