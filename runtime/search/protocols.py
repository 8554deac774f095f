"""What a search asks of a model, and of a language model."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from runtime.search.state import State
from runtime.text.tokenizer import Tokenizer


class History(Protocol):
    """Follows the labels of N hypotheses. It never sees a blank."""

    def start(self, rows: int) -> State:
        """The state of empty hypotheses."""

    def advance(self, state: State, labels: Tensor) -> State:
        """The state after one more label each, [N]. The old state may be overwritten."""


class LabelScorer(History, Protocol):
    """Gives p(next label | history)."""

    def score(self, state: State, labels: Tensor) -> Tensor:
        """What each of `labels` [N, C] would add to its hypothesis, unscaled. Class V ends the sentence."""


class SentenceScorer(Protocol):
    """A scorer for `Rescore` and `Perplexity`. Built with `(spec, device)`."""

    def __call__(self, sentences: Sequence[str], /) -> Sequence[float]:
        """A score for each sentence, some perhaps empty. A language model returns natural logs, the end included."""


class BeginningScorer(SentenceScorer, Protocol):
    """One whose spec says that it `scores_beginnings`."""

    def beginnings(self, sentences: Sequence[str], /) -> Sequence[float]:
        """Their scores without the end of the sentence."""


class FusableScorer(Protocol):
    """A scorer for `BeamSearch(lm=...)`. Built with `(spec, device)`."""

    def label_scorer(self, tokenizer: Tokenizer, /) -> LabelScorer:
        """Over the labels of the acoustic model."""


class EncodingModel(Protocol):
    sample_rate: int
    frame_seconds: float

    def encode(self, audio: Tensor, lengths: Tensor, /) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D] and their lengths."""


class CtcModel(EncodingModel, Protocol):
    """What `CtcDecoding` needs of a model."""

    def ctc_log_probs(self, encoded: Tensor, /) -> Tensor:
        """[B, T, V+1], with the blank last."""


class TransducerModel(EncodingModel, Protocol):
    """Class V is the blank among the outputs, and the start among the inputs."""

    num_classes: int
    monotonic: bool
    """Whether each frame emits exactly one symbol."""

    def project_frames(self, encoded: Tensor, /) -> Tensor:
        """Frames [..., D] as `joint` takes them, [..., J]."""

    def predict(self, inputs: Tensor, /) -> Tensor:
        """Labels [N, U] to the prediction after each, [N, U, J]."""

    def initial_state(self, rows: int, /) -> State:
        """The predictor's state before its first input."""

    def predict_step(self, inputs: Tensor, state: State, /) -> tuple[Tensor, State]:
        """The same for one label: [N] to [N, J], and the next state."""

    def joint(self, frames: Tensor, predictions: Tensor, /) -> Tensor:
        """Logits [..., V+1] from projected frames and predictions [..., J], which broadcast."""


class AttentionModel(EncodingModel, Protocol):
    """Class V is the end among the outputs, and the start among the inputs.

    The N rows are the same number of hypotheses for each utterance, in their order. A `memory` of None hears nothing.
    """

    num_classes: int

    def attend_to(self, encoded: Tensor, lengths: Tensor, /) -> State:
        """The memory: whatever the decoder keeps of the frames [B, T, D]."""

    def logits(self, inputs: Tensor, memory: State, /) -> Tensor:
        """[N, U, V+1] for what follows each of `inputs` [N, U]."""

    def initial_state(self, rows: int, /) -> State:
        """The decoder's state before its first input."""

    def step(self, inputs: Tensor, state: State, memory: State, /) -> tuple[Tensor, State]:
        """Log probabilities [N, V+1] of what follows `inputs` [N], and the next state."""
