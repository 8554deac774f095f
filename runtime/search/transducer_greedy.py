"""Greedy search of a transducer with a stateless predictor, compiled. It gives the results of `greedy_transducer`."""

import numpy as np

from runtime.jit import jit
from runtime.search.hypothesis import Hypothesis
from runtime.search.stateless_transducer import Scratch, Weights, join, log_softmax, new_rows, new_scratch, predict


class TransducerGreedySearch:
    def __init__(self, weights: Weights, monotonic: bool) -> None:
        self._weights, self._monotonic = weights, monotonic
        self(new_rows(0, weights.silent_frame), 0)  # compiles now, so that timings leave it out

    def __call__(self, frames: np.ndarray, max_labels: int) -> list[Hypothesis]:
        """The one hypothesis for the projected `frames` [T, J] of an utterance."""
        weights, labels = self._weights, np.empty(max_labels, np.int64)
        prediction, logits = new_rows(1, weights.label_projection)[0], new_rows(1, weights.joint_output)[0]
        length, am = _search(frames, weights, self._monotonic, new_scratch(weights), prediction, logits, labels)
        return [Hypothesis(tuple(labels[:length].tolist()), {"am": am, "length": float(length)})]


@jit(_nrt=False)
def _search(
    frames: np.ndarray,
    weights: Weights,
    monotonic: bool,
    scratch: Scratch,
    prediction: np.ndarray,
    logits: np.ndarray,
    labels: np.ndarray,
) -> tuple[int, float]:
    """Writes as many `labels` as there is room for. Returns their number, and the score of the path."""
    log_probs, blank, last_labels = logits[: weights.classes], weights.classes - 1, scratch.last_labels
    time, length, am = 0, 0, 0.0
    predict(weights, scratch, prediction)
    while time < len(frames):
        join(weights, scratch, frames[time], prediction, logits)
        log_softmax(log_probs)
        best = _likeliest(log_probs) if length < len(labels) else blank
        am += log_probs[best]
        if best != blank:
            labels[length] = best
            length += 1
            for place in range(len(last_labels) - 1, 0, -1):
                last_labels[place] = last_labels[place - 1]
            last_labels[0] = best
            predict(weights, scratch, prediction)
        if best == blank or monotonic:
            time += 1
    return length, am


@jit(_nrt=False)
def _likeliest(log_probs: np.ndarray) -> int:
    """The first of equals."""
    if log_probs[-1] > -0.5:  # a blank that has most of the probability, as on most frames
        return len(log_probs) - 1
    best = 0
    for index in range(len(log_probs)):
        if log_probs[index] > log_probs[best]:
            best = index
    return best
