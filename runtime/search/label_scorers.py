"""Scorers of the next label given the labels so far: decoders, LMs, priors and the length reward."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from runtime.search.state import State, checked_copy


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
