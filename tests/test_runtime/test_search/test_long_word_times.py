"""An utterance that is aligned in parts gets the times of one that is aligned whole."""

import numpy as np
import pytest
import torch

from runtime.search import alignment


def in_parts(monkeypatch):
    for name, value in {"_MOST_CTC_CELLS": 0, "_MOST_TRANSDUCER_CELLS": 0, "_FRAMES_PER_PART": 60}.items():
        monkeypatch.setattr(alignment, name, value)


def test_ctc(monkeypatch):
    generator = torch.Generator().manual_seed(0)
    log_probs = (3 * torch.randn(900, 6, generator=generator) + torch.tensor([0, 0, 0, 0, 0, 4])).log_softmax(1)
    labels = [label for label in log_probs.argmax(1).unique_consecutive().tolist() if label != 5]
    labels[40:41], labels[200:200] = [], [1, 2]  # as a beam search might differ from the greedy one
    whole = alignment.align_ctc(log_probs, labels)
    in_parts(monkeypatch)
    assert len(list(alignment._greedy_agreements(log_probs, labels))) > 10
    assert alignment.align_ctc(log_probs, labels) == whole


@pytest.mark.parametrize("monotonic", [False, True])
def test_transducer(monkeypatch, monotonic):
    rng = np.random.default_rng(0)
    emissions = np.sort(np.r_[rng.choice(300, 30, replace=False), 500:560, 899])  # a long pause, and a burst
    is_due = np.arange(900) >= np.r_[emissions, 900][:, None]  # [U+1, T]
    label = np.where(is_due, 0.9, 0.01) * rng.uniform(0.8, 1, is_due.shape)
    scores, sizes = np.log(np.stack([1 - label, label], axis=2)), []

    def lattice(positions, frames):
        sizes.append(scores[positions, frames].size)
        return scores[positions, frames]

    whole = alignment.align_transducer_in_parts(lattice, 900, len(emissions), monotonic)
    in_parts(monkeypatch)
    assert alignment.align_transducer_in_parts(lattice, 900, len(emissions), monotonic) == whole
    assert [time.start for time in whole] == emissions.tolist() and max(sizes[1:]) < sizes[0] / 10
