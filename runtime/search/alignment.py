"""When the labels of a given hypothesis were spoken, and how sure the model was of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from runtime.kernels import ctc_automata, viterbi_alignment

_MEDIAN_FRAMES = 7  # smooths attention over time


class LabelTime(NamedTuple):
    start: float  # frames
    end: float
    log_prob: float


def align_ctc(log_probs: Tensor, labels: Sequence[int]) -> list[LabelTime] | None:
    """The best path through `log_probs` [T, V+1], if there is one. A label is as likely as its best frame."""
    automata = ctc_automata(torch.tensor([labels]), [len(labels)], blank=log_probs.shape[1] - 1)
    path = viterbi_alignment(log_probs[None], automata, [len(log_probs)], normalize=False)
    if path.positions is None or not path.scores.isfinite().all():
        return None
    positions = path.positions[0].cpu().numpy()
    on_path = log_probs.gather(1, path.labels.T)[:, 0].cpu().numpy()
    frames_of_labels = (np.flatnonzero(positions == position) for position in range(len(labels)))
    return [LabelTime(int(at[0]), int(at[-1]) + 1, float(on_path[at].max())) for at in frames_of_labels]


def align_transducer(blanks: np.ndarray, labels: np.ndarray, monotonic: bool) -> list[LabelTime]:
    """The best path, given the log probabilities of the blank [U+1, T] and of the next label [U, T] after u labels."""
    waits = np.pad(blanks.astype(np.float64).cumsum(1), ((0, 0), (1, 0)))  # [U+1, T+1]: blanks on all frames before t
    best = waits[0]  # [T+1]: the best path that reaches frame t with the labels so far
    merits = []  # for each label, [T+1]: comparable scores of being at frame t right after emitting it
    for emitted, wait in zip(labels, waits[1:], strict=True):
        entering = np.pad(best[:-1] + emitted, (1, 0) if monotonic else (0, 1), constant_values=-np.inf)
        merits.append(entering - wait)
        best = wait + np.maximum.accumulate(merits[-1])

    times, frame = [], blanks.shape[1]
    for position in reversed(range(len(labels))):
        frame = int(merits[position][: frame + 1].argmax()) - monotonic
        times.append(LabelTime(frame, frame + 1, float(labels[position, frame])))
    return times[::-1]


def align_attention(weights: Tensor, log_probs: Sequence[float]) -> list[LabelTime]:
    """The monotonic path along a decoder's attention `weights` [heads, U+1, T] for each label and the end."""
    spread, mean = torch.std_mean(weights.float(), dim=1, keepdim=True, correction=0)
    claims = (weights - mean) / spread.clamp(min=1e-12)  # how much more a label attends to a frame than others do
    margin = _MEDIAN_FRAMES // 2
    windows = torch.nn.functional.pad(claims, (margin, margin), mode="replicate").unfold(2, _MEDIAN_FRAMES, 1)
    claims = windows.median(dim=3).values.mean(dim=0)  # [U+1, T]
    # As in a transducer, each frame goes to one position, and moving on to the next is free.
    moves = align_transducer(claims.cpu().numpy(), np.zeros((len(log_probs), claims.shape[1])), monotonic=False)
    ends = [move.start for move in moves]
    return [LabelTime(*each) for each in zip([0, *ends[:-1]], ends, log_probs, strict=True)]


def spread_evenly(log_probs: Sequence[float], frames: int) -> list[LabelTime]:
    """For labels whose times the model does not tell."""
    share = frames / len(log_probs)
    return [LabelTime(index * share, (index + 1) * share, log_prob) for index, log_prob in enumerate(log_probs)]
