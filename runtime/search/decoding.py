"""How each family of models is searched, scored and aligned.

`encoded` is a batch [B, T, D] with `lengths` [B]; `frames` is the [T, D] of one utterance, without padding.
"""

import abc
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from runtime.kernels import ctc_loss
from runtime.models.decoders.stateless import label_losses
from runtime.models.families.attention import Attention
from runtime.models.families.transducer import Transducer
from runtime.search.alignment import LabelTime, align_ctc, align_transducer, spread_evenly
from runtime.search.beam import BeamSettings
from runtime.search.frame_scorers import CtcFrames, TransducerFrames
from runtime.search.greedy import greedy_attention, greedy_ctc, greedy_transducer
from runtime.search.hypothesis import Hypothesis
from runtime.search.label_scorers import LabelScorer, Network, NetworkScorer
from runtime.search.label_sync import label_sync_search
from runtime.search.time_sync import time_sync_search
from runtime.specs import SpecError


class Family(abc.ABC):
    def __init__(self, model: Any, device: torch.device) -> None:
        self.model, self.device = model, device

    @abc.abstractmethod
    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]: ...

    @abc.abstractmethod
    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]: ...

    @abc.abstractmethod
    def force(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        """The score "am" [N] of each of `targets` [N, U], over all its alignments."""

    @abc.abstractmethod
    def align(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        """For at least one label."""

    def internal_lm(self) -> LabelScorer:
        raise SpecError(
            f"{type(self.model).__name__} has no decoder, and so no internal_lm. Subtract its prior instead."
        )

    def is_limited_by_frames(self) -> bool:
        """Whether each label takes a frame, so that hypotheses need no other length limit."""
        return False


class CtcFamily(Family):
    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return greedy_ctc(self.model.ctc_log_probs(encoded), lengths)

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return time_sync_search(CtcFrames(self.model.ctc_log_probs(encoded), lengths), settings)

    def force(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        log_probs = self.model.ctc_log_probs(frames[None]).expand(len(targets), -1, -1)
        return -ctc_loss(log_probs, targets, [len(frames)] * len(targets), target_lengths, log_probs.shape[2] - 1)

    def align(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        times = align_ctc(self.model.ctc_log_probs(frames[None])[0], labels)
        assert times is not None, "a search finds only hypotheses that have an alignment"
        return times

    def is_limited_by_frames(self) -> bool:
        return True


class TransducerFamily(Family):
    model: Transducer

    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return greedy_transducer(self._frame_scorer(encoded, lengths), max_labels)

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return time_sync_search(self._frame_scorer(encoded, lengths), settings)

    def force(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        lengths = torch.full_like(target_lengths, len(frames))
        return self.model.sentence_log_probs(frames.expand(len(targets), -1, -1), lengths, targets, target_lengths)

    def align(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        model, blank = self.model, self.model.num_classes - 1
        projected, predictions = model.frame_projection(frames), model.predict(padded_labels([labels], self.device)[0])
        # One position at a time, since the whole lattice [U+1, T, V+1] can take gigabytes.
        rows = [
            model.joint(projected, prediction).float().log_softmax(1)[:, [blank, label]]
            for prediction, label in zip(predictions[0], [*labels, blank], strict=True)
        ]
        lattice = torch.stack(rows).cpu().numpy()
        return align_transducer(lattice[:, :, 0], lattice[:-1, :, 1], model.monotonic)

    def internal_lm(self) -> LabelScorer:
        model = self.model
        return NetworkScorer(model.predictor.initial_state, model.internal_lm_step, model.num_classes - 1, self.device)

    def is_limited_by_frames(self) -> bool:
        return self.model.monotonic

    def _frame_scorer(self, encoded: Tensor, lengths: Tensor) -> TransducerFrames:
        model = self.model
        predictor = Network(model.predictor.initial_state, model.predict_step, model.num_classes - 1, self.device)
        return TransducerFrames(model.frame_projection(encoded), lengths, predictor, model.joint, model.monotonic)


class AttentionFamily(Family):
    model: Attention

    def greedy(self, encoded: Tensor, lengths: Tensor, max_labels: Tensor) -> list[Hypothesis]:
        return greedy_attention(self._decoder(self.model.decoder.remember(encoded, lengths)), max_labels)

    def beam_search(self, encoded: Tensor, lengths: Tensor, settings: BeamSettings) -> list[list[Hypothesis]]:
        return label_sync_search(self._decoder(self.model.decoder.remember(encoded, lengths)), settings)

    def force(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        return self._label_log_probs(frames, targets, target_lengths).sum(1)

    def align(self, frames: Tensor, labels: Sequence[int]) -> list[LabelTime]:
        """Times come from the CTC outputs, where there are any and they allow the labels."""
        log_probs = self._label_log_probs(frames, *padded_labels([labels], self.device))[0, :-1].tolist()
        times = align_ctc(self.model.ctc_log_probs(frames[None])[0], labels) if self.model.ctc_scale else None
        if times is None:
            return spread_evenly(log_probs, len(frames))
        return [time._replace(log_prob=log_prob) for time, log_prob in zip(times, log_probs, strict=True)]

    def internal_lm(self) -> LabelScorer:
        return self._decoder(memory=None)

    def _decoder(self, memory: Any) -> NetworkScorer:
        step = functools.partial(self.model.step, memory=memory)
        return NetworkScorer(self.model.decoder.initial_state, step, self.model.num_classes - 1, self.device)

    def _label_log_probs(self, frames: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
        logits = self.model.logits(frames[None], target_lengths.new_tensor([len(frames)]), targets)
        return -label_losses(logits, targets, target_lengths)


def family_of(model: Any, device: torch.device) -> Family:
    """Any module with CTC outputs can be decoded. Transducers and attention models derive from ours."""
    require(model, ["sample_rate", "frame_seconds", "encode"], "recognise audio")
    if isinstance(model, Transducer):
        return TransducerFamily(model, device)
    if isinstance(model, Attention):
        return AttentionFamily(model, device)
    require(model, ["ctc_log_probs"], "recognise audio")
    return CtcFamily(model, device)


def require(model: object, names: Sequence[str], purpose: str) -> None:
    if absent := [name for name in names if not hasattr(model, name)]:
        raise SpecError(
            f"To {purpose}, {type(model).__name__} needs {' and '.join(absent)}. See Merope's docs/own-model.md."
        )


def padded_labels(sequences: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """[N, U] and the lengths [N]."""
    lengths = [len(labels) for labels in sequences]
    longest = max(lengths)
    rows = [[*labels, *[0] * (longest - len(labels))] for labels in sequences]
    return torch.tensor(rows, dtype=torch.long, device=device), torch.tensor(lengths, device=device)
