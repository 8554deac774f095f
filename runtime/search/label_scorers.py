"""Scorers of the next label given the labels so far: decoders, LMs, priors and the length reward."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from runtime.jit import jit
from runtime.search.label_ngram import BETWEEN_WORDS, LabelNgram, append_label, end_sentence
from runtime.search.state import State, checked_copy


class History(Protocol):
    """Follows the labels of N hypotheses. It never sees a blank."""

    def start(self, rows: int) -> State:
        """The state of empty hypotheses."""

    def advance(self, state: State, labels: Tensor) -> State:
        """The state after one more label each, [N]. The old state may be overwritten."""


class LabelScorer(History, Protocol):
    def score(self, state: State, labels: Tensor) -> Tensor:
        """What each of `labels` [N, C] would add to its hypothesis, unscaled. Class V ends the sentence."""


class Network:
    """Runs a network one label at a time. Its state is its latest output and whatever it caches."""

    def __init__(
        self,
        initial_state: Callable[[int], State],
        step: Callable[[Tensor, State], tuple[Tensor, State]],
        labels: int,
        device: torch.device,
    ) -> None:
        self._initial_state, self._step, self._labels, self._device = initial_state, step, labels, device

    def start(self, rows: int) -> State:
        inputs = torch.full((rows,), self._labels, device=self._device)
        return checked_copy(self._step(inputs, self._initial_state(rows)), rows)

    def advance(self, state: State, labels: Tensor) -> State:
        return self._step(labels, state[1])

    @staticmethod
    def output(state: State) -> Tensor:
        return state[0]


class NetworkScorer(Network):
    """A network whose output is log probabilities, [N, V+1]."""

    def score(self, state: State, labels: Tensor) -> Tensor:
        return self.output(state).gather(1, labels)


class TableScorer:
    """A fixed score for each label, whatever came before, and none for the end: a prior, or the length reward."""

    def __init__(self, scores: np.ndarray, device: torch.device) -> None:
        self._scores = torch.as_tensor(np.append(scores, 0.0), device=device)

    def start(self, rows: int) -> State:
        return ()

    def advance(self, state: State, labels: Tensor) -> State:
        return ()

    def score(self, state: State, labels: Tensor) -> Tensor:
        return self._scores[labels]


class NgramScorer:
    """An n-gram LM over labels or over words. Its state is [N, 2]: context and spelling."""

    def __init__(self, lm: LabelNgram, labels: int, device: torch.device) -> None:
        self._lm, self._end, self._device = lm, labels, device
        label = torch.zeros(1, dtype=torch.long)
        self.score(self.advance(self.start(1), label), label[None])  # compiles now, so that timings leave it out

    def start(self, rows: int) -> State:
        return torch.tensor([self._lm.start_context, BETWEEN_WORDS], device=self._device).repeat(rows, 1)

    def advance(self, state: State, labels: Tensor) -> State:
        return torch.as_tensor(_advance_ngram(self._lm, _array(state), _array(labels)), device=self._device)

    def score(self, state: State, labels: Tensor) -> Tensor:
        return torch.as_tensor(_score_ngram(self._lm, _array(state), _array(labels), self._end), device=self._device)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().contiguous().numpy()


@jit
def _advance_ngram(lm: LabelNgram, states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    advanced = np.empty_like(states)
    for row in range(len(states)):
        advanced[row, 0], advanced[row, 1], _ = append_label(lm, states[row, 0], states[row, 1], labels[row])
    return advanced


@jit
def _score_ngram(lm: LabelNgram, states: np.ndarray, labels: np.ndarray, end: int) -> np.ndarray:
    scores = np.empty(labels.shape)
    for row in range(len(states)):
        context, spelling = states[row, 0], states[row, 1]
        for column, label in enumerate(labels[row]):
            if label == end:
                scores[row, column] = end_sentence(lm, context, spelling)
            else:
                scores[row, column] = append_label(lm, context, spelling, label)[2]
    return scores
