"""The ways in which a model is searched, and in which given labels are scored and timed.

`encoded` is a batch [B, T, D] with `lengths` [B]; `frames` is the [T, D] of one utterance, without padding.
"""

import abc
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from runtime.kernels import ctc_loss, lean_rnnt_loss
from runtime.parts import require_members
from runtime.search.alignment import LabelTime, align_ctc, align_transducer_in_parts, spread_evenly
from runtime.search.beam import BeamSettings
from runtime.search.ctc_scorer import CtcPrefixScorer
from runtime.search.decoder_check import check_steps
from runtime.search.frame_scorers import CtcFrames, TransducerFrames
from runtime.search.greedy import greedy_attention, greedy_ctc, greedy_transducer
from runtime.search.hypothesis import Hypothesis
from runtime.search.label_scorers import Network, NetworkScorer
from runtime.search.label_sync import label_sync_search
from runtime.search.labels import label_losses, padded_labels, with_start
from runtime.search.lexicon.topology import CtcTopology, HmmTopology, Topology
from runtime.search.protocols import AttentionModel, CtcModel, EncodingModel, LabelScorer, TransducerModel
from runtime.search.state import State
from runtime.search.stateless_transducer import StatelessTransducer
from runtime.search.time_sync import time_sync_search
from runtime.specs import SpecError


class Decoding(abc.ABC):
    label_takes_frame = False
    """If so, hypotheses need no other length limit."""
    frame_log_probs: Callable[[Tensor], Tensor] | None = None
    """If no earlier label matters, as in CTC: all scores [B, T, V+1] at once, for a compiled search."""
    topology: Topology | None = None
    """How labels take those frames, for a search through a lexicon."""
    min_samples = 0
    """The model pads shorter audio to this length, so an utterance takes as much room in a batch."""
    max_samples: int | None = None
    """The longest audio that the model takes, if it has a limit."""
    stateless_transducer: StatelessTransducer | None = None
    """The layers of a transducer that the compiled searches can run."""
    label_context: int | None = None
    """For lattices: the number of last labels in which hypotheses must agree to be recombined. None refuses them."""

    def __init__(self, model: EncodingModel, protocol: object) -> None:
        self.name = type(model).__name__
        require_members(model, protocol, f"{self.name} does not fit {type(self).__name__}")
        self.sample_rate, self.frame_seconds, self.encode = model.sample_rate, model.frame_seconds, model.encode
        weights = model.parameters() if isinstance(model, torch.nn.Module) else iter(())
        self.device = next((weight.device for weight in weights), torch.device("cpu"))

    @abc.abstractmethod
    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]: ...

    @abc.abstractmethod
    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]: ...

    @abc.abstractmethod
    def forced_scores(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        """The score "am" [N] of each of `targets` [N, U], over all its alignments."""

    @abc.abstractmethod
    def label_times(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        """For at least one label."""

    def internal_lm(self) -> LabelScorer:
        raise SpecError(f"{self.name} has no decoder, and so no internal_lm. Subtract its prior instead.")

    def joint_ctc(self) -> Callable[[Tensor, Tensor], LabelScorer]:
        """Makes the scorer "ctc" for `encoded` and `lengths`."""
        raise SpecError(f"BeamSearch(ctc=True) is for attention models with CTC outputs, not for this {self.name}.")


class CtcDecoding(Decoding):
    """All searches for a `CtcModel`. Return it from the `decoding` of your model."""

    label_takes_frame = True
    topology = CtcTopology()
    label_context = 1

    def __init__(self, model: CtcModel) -> None:
        super().__init__(model, CtcModel)
        self.frame_log_probs = self._log_probs = model.ctc_log_probs

    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return greedy_ctc(self._log_probs(encoded), lengths)

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return time_sync_search(CtcFrames(self._log_probs(encoded), lengths), settings)

    def forced_scores(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        log_probs = self._log_probs(frames[None]).expand(len(targets), -1, -1)  # [N, T, V+1]
        return -ctc_loss(log_probs, targets, [len(frames)] * len(targets), target_lengths, log_probs.shape[2] - 1)

    def label_times(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        times = align_ctc(self._log_probs(frames[None])[0], labels)
        assert times is not None, "a search finds only hypotheses that have an alignment"
        return times


class HmmDecoding(Decoding):
    """Only through a lexicon."""

    label_takes_frame = True

    def __init__(self, model: EncodingModel, scores: Callable[[Tensor], Tensor], topology: HmmTopology) -> None:
        """`scores` turns `encoded` into [B, T, classes]."""
        super().__init__(model, EncodingModel)
        self.frame_log_probs, self.topology = scores, topology

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise SpecError(f"{self.name} can recognise audio only with a LexiconSearch.")

    greedy = beam_search = forced_scores = label_times = _refuse


class TransducerDecoding(Decoding):
    label_context = 2

    def __init__(self, model: TransducerModel, silent_frame: Tensor | None = None) -> None:
        """`silent_frame` [J] is the projection of a frame of zeros. With it, the internal LM can be subtracted."""
        super().__init__(model, TransducerModel)
        self._model, self._silent_frame = model, silent_frame
        self._blank, self.label_takes_frame = model.num_classes - 1, model.monotonic
        check_steps(model.predict, model.initial_state, model.predict_step, model.num_classes, self.device, self.name)

    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return greedy_transducer(self._frame_scorer(encoded, lengths), max_labels)

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return time_sync_search(self._frame_scorer(encoded, lengths), settings)

    def forced_scores(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        model, lengths = self._model, torch.full_like(target_lengths, len(frames))
        projected = model.project_frames(frames).expand(len(targets), -1, -1)  # [N, T, J]
        predictions = model.predict(with_start(targets, model.num_classes))  # [N, U+1, J]
        return -lean_rnnt_loss(
            projected,
            predictions,
            model.joint,
            targets,
            lengths,
            target_lengths,
            self._blank,
            monotonic=model.monotonic,
        )

    def label_times(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        model, targets = self._model, padded_labels([labels], self.device)[0]
        projected = model.project_frames(frames)  # [T, J]
        predictions = model.predict(with_start(targets, model.num_classes))[0]  # [U+1, J]
        next_labels = [*labels, self._blank]

        def lattice(positions: slice, span: slice) -> np.ndarray:
            """One position at a time, since all classes [U+1, T, V+1] can take gigabytes."""
            rows = [
                model.joint(projected[span], prediction).float().log_softmax(1)[:, [self._blank, label]]
                for prediction, label in zip(predictions[positions], next_labels[positions], strict=True)
            ]
            return torch.stack(rows).cpu().numpy()  # [U+1, T, 2]

        return align_transducer_in_parts(lattice, len(frames), len(labels), model.monotonic)

    def internal_lm(self) -> LabelScorer:
        """The labels' probabilities when the encoder's output is zero. Ending costs nothing."""
        if (silent_frame := self._silent_frame) is None:
            raise SpecError(f"For internal_lm, {self.name} must give its TransducerDecoding a silent_frame.")

        def step(inputs: Tensor, state: State) -> tuple[Tensor, State]:
            predictions, state = self._model.predict_step(inputs, state)
            label_logits = self._model.joint(silent_frame, predictions)[:, :-1]  # [N, V]
            return torch.nn.functional.pad(label_logits.float().log_softmax(1), (0, 1)), state

        return NetworkScorer(self._model.initial_state, step, self._blank, self.device)

    def _frame_scorer(self, encoded: Tensor, lengths: Tensor) -> TransducerFrames:
        model = self._model
        predictor = Network(model.initial_state, model.predict_step, self._blank, self.device)
        return TransducerFrames(model.project_frames(encoded), lengths, predictor, model.joint, model.monotonic)


class AttentionDecoding(Decoding):
    def __init__(self, model: AttentionModel, ctc_log_probs: Callable[[Tensor], Tensor] | None = None) -> None:
        """`ctc_log_probs` turns `encoded` into [B, T, V+1]. It gives exact word times, and joint decoding."""
        super().__init__(model, AttentionModel)
        self._model, self._ctc_log_probs = model, ctc_log_probs

    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return greedy_attention(self._decoder(self._model.attend_to(encoded, lengths)), max_labels)

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return label_sync_search(self._decoder(self._model.attend_to(encoded, lengths)), settings)

    def forced_scores(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        return self._label_log_probs(frames, targets, target_lengths).sum(1)

    def label_times(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        """Times come from the CTC outputs, where there are any and they allow the labels."""
        log_probs = self._label_log_probs(frames, *padded_labels([labels], self.device))[0, :-1].tolist()
        times = align_ctc(self._ctc_log_probs(frames[None])[0], labels) if self._ctc_log_probs else None
        if times is None:
            return spread_evenly(log_probs, len(frames))
        return [time._replace(log_prob=log_prob) for time, log_prob in zip(times, log_probs, strict=True)]

    def internal_lm(self) -> LabelScorer:
        return self._decoder(memory=None)

    def joint_ctc(self) -> Callable[[Tensor, Tensor], LabelScorer]:
        if (ctc_log_probs := self._ctc_log_probs) is None:
            return super().joint_ctc()
        return lambda encoded, lengths: CtcPrefixScorer(ctc_log_probs(encoded), lengths)

    def _decoder(self, memory: State) -> NetworkScorer:
        def step(inputs: Tensor, state: State) -> tuple[Tensor, State]:
            return self._model.step(inputs, state, memory)

        return NetworkScorer(self._model.initial_state, step, self._model.num_classes - 1, self.device)

    def _label_log_probs(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        """[N, U+1]: of each label, and of the end."""
        memory = self._model.attend_to(frames[None], target_lengths.new_tensor([len(frames)]))
        logits = self._model.logits(with_start(targets, self._model.num_classes), memory)
        return -label_losses(logits, targets, target_lengths)
