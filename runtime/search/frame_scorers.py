"""Scorers of a label or the blank given a frame and the labels so far: CTC and transducers."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from runtime.search.label_scorers import Network
from runtime.search.protocols import History
from runtime.search.state import State


class FrameScorer(History, Protocol):
    """Scores a batch of utterances. A blank always moves on to the next frame."""

    lengths: Tensor  # [B] frames
    label_takes_frame: bool  # whether a label moves on too
    merges_repeats: bool  # whether a label that fills several frames in a row counts once

    def log_probs(self, state: State, frames: Tensor) -> Tensor:
        """[B, K, V+1] at `frames` [B, K]. `state` has a row for each of them, or one for each utterance."""


class CtcFrames:
    label_takes_frame = True
    merges_repeats = True

    def __init__(self, log_probs: Tensor, lengths: Tensor) -> None:
        self._log_probs, self.lengths = log_probs, lengths

    def start(self, rows: int) -> State:
        return ()

    def advance(self, state: State, labels: Tensor) -> State:
        return ()

    def log_probs(self, state: State, frames: Tensor) -> Tensor:
        return _at(self._log_probs, frames)


class TransducerFrames:
    merges_repeats = False

    def __init__(
        self,
        projected: Tensor,
        lengths: Tensor,
        predictor: Network,
        joint: Callable[[Tensor, Tensor], Tensor],
        monotonic: bool,
    ) -> None:
        """`joint` turns frames of `projected` [B, T, J] and outputs of `predictor` into logits."""
        self._projected, self._predictor, self._joint = projected, predictor, joint
        self.lengths, self.label_takes_frame = lengths, monotonic

    def start(self, rows: int) -> State:
        return self._predictor.start(rows)

    def advance(self, state: State, labels: Tensor) -> State:
        return self._predictor.advance(state, labels)

    def log_probs(self, state: State, frames: Tensor) -> Tensor:
        predictions = self._predictor.output(state).unflatten(0, (len(frames), -1))
        return self._joint(_at(self._projected, frames), predictions).float().log_softmax(2)


def _at(sequences: Tensor, frames: Tensor) -> Tensor:
    """[B, K, D] from [B, T, D]. Frames outside the batch give a value that the caller must ignore."""
    utterances = torch.arange(len(frames), device=frames.device)[:, None]
    return sequences[utterances, frames.clamp(0, sequences.shape[1] - 1)]
