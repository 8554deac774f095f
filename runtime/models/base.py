"""What the trainer, the searches and the other tasks know of a model."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor, nn

from runtime import frontend
from runtime.data.batch import Batch
from runtime.specs import SpecError

if TYPE_CHECKING:
    from runtime.kernels import Alignment
    from runtime.models.export import Export
    from runtime.search.decoding import Decoding
    from runtime.search.protocols import LabelScorer


@dataclasses.dataclass(frozen=True)
class Loss:
    """One entry of what a model's `losses(batch)` returns. It is reported as `total / count`.

    Training minimises the sum of `scale * total` over all losses, divided by the count of the first.
    """

    total: Tensor
    """A scalar, or one sum for each sequence. In that case, sequences whose loss is infinite are left out and named."""
    count: Tensor | float
    """How many labels or frames the total covers, as a scalar or for each sequence."""
    scale: float = 1.0
    """With 0, the value is only reported."""


class Model(nn.Module):
    """A family of models, built with `(spec, tokenizer)`. It overrides what it can do, and refuses the rest.

    Its spec lists the same as its `abilities`, so that a graph is refused before anything runs.
    """

    sample_rate: int | None = None
    """Of the audio that it reads. Without one, it reads labels, or what `extern_data` declares."""
    trained_seconds: float | None = None
    """The 99th percentile of the durations that it was trained on, if its checkpoint has that."""
    extern_data: Mapping[str, frontend.Tensor] | None = None
    kernels: Sequence[str] = ()
    """The operations whose backend the trainer logs."""
    backbone: Sequence[str] = ("*",)
    """Patterns of the parameters that LoRA freezes and adapts. The others, such as a new output layer, train whole."""
    has_losses = True
    """A model that is only run forward has none."""
    needs_checkpoint = True
    """If not, it may be used with the weights that it was built with."""
    sums_losses = False
    """The trainer does not divide by a count: each loss says itself whether it is normalised."""
    has_ctc_outputs = False
    """Whether the main output has a blank, so that even labels that are as many as its frames must be aligned."""
    frame_seconds = 0.0
    """The frame shift of its outputs."""
    class_names: Sequence[str] = ()
    """The names of the classes that `align` gives."""

    def losses(self, batch: Batch) -> Mapping[str, Loss]:
        """By name. The first is the main one."""
        self._refuse("be trained", "losses")

    def decoding(self) -> "Decoding":
        """How it is searched, and how given words are scored and timed. The ability "search"."""
        self._refuse("recognise audio", "decoding")

    def align(self, batch: Batch) -> "Alignment":
        """The best path through each transcript. The ability "alignment"."""
        self._refuse("align transcripts", "align")

    def frame_labels(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The likeliest label of each frame [B, T], V where it is none, and the lengths. For long alignments."""
        self._refuse("align long recordings", "frame_labels")

    def outputs(self, batch: Batch, main: str | None = None) -> Mapping[str, frontend.Tensor]:
        """What `Forward` writes. A model that has several may compute only `main`. The ability "outputs"."""
        self._refuse("give outputs for each sequence", "outputs")

    def sentence_log_probs(self, targets: Tensor, lengths: Tensor) -> Tensor:
        """[B] for `targets` [B, U], each with its end. The ability "language_model"."""
        self._refuse("score sentences", "sentence_log_probs")

    def label_scorer(self) -> "LabelScorer":
        """The same one label at a time, for shallow fusion."""
        self._refuse("be fused into a search", "label_scorer")

    def export(self) -> "Export":
        """The functions that become ONNX files. The ability "export"."""
        self._refuse("be exported", "export")

    def unwrapped(self) -> nn.Module:
        """The module that the user wrote."""
        return self

    def _device(self) -> torch.device:
        return next((parameter.device for parameter in self.parameters()), torch.device("cpu"))

    def _refuse(self, purpose: str, lacking: str) -> NoReturn:
        name = type(self.unwrapped()).__name__
        raise SpecError(f"To {purpose}, {name} needs {lacking}. See Merope's docs/own-model.md.")


class Wrapper(Model):
    """A model around a module that is none. Weights and modules keep the names that they have in there."""

    wrapped: nn.Module

    def unwrapped(self) -> nn.Module:
        return self.wrapped

    def named_modules(self, *arguments: Any, **options: Any) -> Iterator[tuple[str, nn.Module]]:
        """Parameters and buffers are named through this too."""
        return self.wrapped.named_modules(*arguments, **options)

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        return self.wrapped.state_dict(*arguments, **options)

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        return self.wrapped.load_state_dict(*arguments, **options)
