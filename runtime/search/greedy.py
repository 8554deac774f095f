"""Greedy decoding: the likeliest symbol at each step. The score "am" is that of the one path taken."""

import itertools

import torch
from torch import Tensor

from runtime.search.frame_scorers import FrameScorer
from runtime.search.hypothesis import Hypothesis
from runtime.search.label_scorers import NetworkScorer
from runtime.search.state import State
from runtime.transfers import to_host

_WINDOW = 8  # frames in which a transducer looks for its next label at once


def greedy_ctc(log_probs: Tensor, lengths: Tensor) -> list[Hypothesis]:
    """`log_probs` is [B, T, V+1], with the blank last."""
    best, labels = log_probs.max(2)
    inside = torch.arange(labels.shape[1], device=labels.device) < lengths[:, None]
    emitted = inside & (labels != log_probs.shape[2] - 1)
    emitted[:, 1:] &= labels[:, 1:] != labels[:, :-1]
    return _hypotheses(labels, emitted, best.where(inside, 0.0).double().sum(1))


def greedy_transducer(model: FrameScorer, max_labels: Tensor) -> list[Hypothesis]:
    """Label-looping (Bataev et al., 2024): each utterance skips blanks up to its own next label, so the predictor
    runs once for each label of the longest hypothesis, rather than for each frame."""
    state, frames = model.start(len(max_labels)), torch.zeros_like(max_labels)
    am = torch.zeros_like(frames, dtype=torch.float64)
    steps = []
    for step in itertools.count():
        labels, frames, gained, any_label = _next_labels(model, state, frames, may_emit=step < max_labels)
        am += gained
        steps.append(labels)
        if not any_label:
            break
        state = model.advance(state, labels.clamp(min=0))  # an utterance without a label is over
        frames = frames + int(model.label_takes_frame)
    labels = torch.stack(steps, dim=1)
    return _hypotheses(labels, labels >= 0, am)


def _next_labels(
    model: FrameScorer, state: State, frames: Tensor, may_emit: Tensor
) -> tuple[Tensor, Tensor, Tensor, bool]:
    """From `frames` [B] on: the next label, or -1 if none comes; its frame; and the score of getting there.

    Last comes whether any utterance has a label.
    """
    labels, gained = torch.full_like(frames, -1), torch.zeros_like(frames, dtype=torch.float64)
    looking = frames < model.lengths
    while True:
        window = frames[:, None] + torch.arange(_WINDOW, device=frames.device)
        inside = looking[:, None] & (window < model.lengths[:, None])
        log_probs = model.log_probs(state, window)
        best, classes = log_probs.max(2)
        is_label = inside & may_emit[:, None] & (classes != log_probs.shape[2] - 1)
        seen = is_label.cumsum(1)
        blanks, first = inside & (seen == 0), is_label & (seen == 1)
        gained += log_probs[:, :, -1].where(blanks, best.where(first, 0.0)).sum(1)
        frames = frames + blanks.sum(1)
        labels = torch.maximum(labels, classes.where(first, -1).amax(1))
        looking = (labels < 0) & (frames < model.lengths)
        goes_on, any_label = to_host((looking.any(), (labels >= 0).any()))  # the step's one wait for a GPU
        if not goes_on:
            return labels, frames, gained, bool(any_label)


def greedy_attention(decoder: NetworkScorer, max_labels: Tensor) -> list[Hypothesis]:
    state, running = decoder.start(len(max_labels)), torch.ones_like(max_labels, dtype=torch.bool)
    am = torch.zeros_like(max_labels, dtype=torch.float64)
    steps = []
    for step in itertools.count():
        log_probs = decoder.output(state)
        end = log_probs.shape[1] - 1
        labels = log_probs.argmax(1).where(step < max_labels, end)
        am += log_probs.gather(1, labels[:, None])[:, 0].where(running, 0.0)
        running = running & (labels != end)
        steps.append(labels.where(running, -1))
        if not running.any():
            break
        state = decoder.advance(state, labels)
    labels = torch.stack(steps, dim=1)
    return _hypotheses(labels, labels >= 0, am)


def _hypotheses(labels: Tensor, emitted: Tensor, am: Tensor) -> list[Hypothesis]:
    """`labels` [B, S] count where `emitted` [B, S] is true; `am` is [B]."""
    labels, emitted, am = to_host((labels, emitted, am))
    sequences = [tuple(row[mask].tolist()) for row, mask in zip(labels, emitted, strict=True)]
    return [
        Hypothesis(sequence, {"am": score, "length": float(len(sequence))})
        for sequence, score in zip(sequences, am.tolist(), strict=True)
    ]
