"""Slow and obvious references for the searches."""

import itertools
import math

import numpy as np
import pytest
import torch

from runtime.ngram.kneser_ney import estimate
from runtime.ngram.model import NgramModel
from runtime.search.hypothesis import Pruning

NO_PRUNING = Pruning(size=400, threshold=math.inf, candidates=100)
CPU = torch.device("cpu")


def sentences(labels, max_length):
    """Every label sequence up to a length."""
    return [sequence for n in range(max_length + 1) for sequence in itertools.product(range(labels), repeat=n)]


def random_log_probs(seed, *shape, spread=2.0):
    return (spread * torch.randn(*shape, generator=torch.Generator().manual_seed(seed))).log_softmax(-1)


def ctc_by_enumeration(log_probs):
    """The log probability of each label sequence, as a sum over all paths through [T, V+1]."""
    frames, classes = log_probs.shape
    values, totals = log_probs.tolist(), {}
    for path in itertools.product(range(classes), repeat=frames):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != classes - 1)
        score = sum(values[frame][label] for frame, label in enumerate(path))
        totals[labels] = np.logaddexp(totals.get(labels, -math.inf), score)
    return totals


def ngram_of(*lines, order=3):
    return NgramModel(estimate([line.split() for line in lines], order))


def assert_same_hypotheses(found, expected, tolerance=1e-4):
    assert [hypothesis.labels for hypothesis in found] == [hypothesis.labels for hypothesis in expected]
    for one, other in zip(found, expected, strict=True):
        assert one.scores == pytest.approx(other.scores, abs=tolerance)
