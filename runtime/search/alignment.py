"""When the labels of a given hypothesis were spoken, and how sure the model was of them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from runtime.kernels import ctc_automata, viterbi_alignment
from runtime.search.hypothesis import LabelTime

_MEDIAN_FRAMES = 7  # smooths attention over time
# Frames times labels. Beyond these, which take some minutes of speech, an utterance is aligned in parts.
_MOST_CTC_CELLS, _MOST_TRANSDUCER_CELLS = 1 << 28, 1 << 26
_FRAMES_PER_PART = 1000


def align_ctc(log_probs: Tensor, labels: Sequence[int]) -> list[LabelTime] | None:
    """The best path through `log_probs` [T, V+1], if there is one. A label is as likely as its best frame."""
    if len(log_probs) * len(labels) <= _MOST_CTC_CELLS:
        return _align_ctc_whole(log_probs, labels)
    times: list[LabelTime] = []
    first_frame = 0
    for frame, position in [*_greedy_agreements(log_probs, labels), (len(log_probs), len(labels))]:
        if part := _align_ctc_whole(log_probs[first_frame:frame], labels[len(times) : position]):
            times += _shifted(part, first_frame)
            first_frame = frame
    return times if len(times) == len(labels) else _align_ctc_whole(log_probs, labels)


def _greedy_agreements(log_probs: Tensor, labels: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Now and then, a frame and the position of the label that the likeliest path of all begins there."""
    best, blank = log_probs.argmax(1).cpu().numpy(), log_probs.shape[1] - 1
    frames = np.flatnonzero((np.diff(best, prepend=blank) != 0) & (best != blank))
    previous = 0
    for position, index, length in Levenshtein.opcodes(list(labels), best[frames].tolist()).as_matching_blocks():
        for offset in range(2, length - 2):
            if frames[index + offset] >= previous + _FRAMES_PER_PART:
                yield (previous := int(frames[index + offset])), position + offset


def _shifted(times: list[LabelTime], frames: int) -> list[LabelTime]:
    return [LabelTime(start + frames, end + frames, log_prob) for start, end, log_prob in times]


def _align_ctc_whole(log_probs: Tensor, labels: Sequence[int]) -> list[LabelTime] | None:
    automata = ctc_automata(torch.tensor([labels]), [len(labels)], blank=log_probs.shape[1] - 1)
    path = viterbi_alignment(log_probs[None], automata, [len(log_probs)], normalize=False)
    if path.positions is None or not path.scores.isfinite().all():
        return None
    positions = path.positions[0].cpu().numpy()
    on_path = log_probs.gather(1, path.labels.T)[:, 0].cpu().numpy()
    frames_of_labels = (np.flatnonzero(positions == position) for position in range(len(labels)))
    return [LabelTime(int(at[0]), int(at[-1]) + 1, float(on_path[at].max())) for at in frames_of_labels]


def align_transducer_in_parts(
    lattice: Callable[[slice, slice], np.ndarray], frames: int, labels: int, monotonic: bool
) -> list[LabelTime]:
    """`lattice(positions, frames)` gives [U+1, T, 2]: the log probabilities of the blank and of the next label.

    A window moves along a long utterance. The best path to its end decides the labels of its first three quarters.
    """
    window = frames if frames * labels <= _MOST_TRANSDUCER_CELLS else _FRAMES_PER_PART
    times: list[LabelTime] = []
    first, tried = 0, 3 * window * labels // frames + 10  # so many labels might be in a window
    while (left := labels - len(times)) and (later_frames := frames - first - window) > 0:
        fewest = max(left - later_frames, 0) if monotonic else 0
        most = min(max(tried, fewest), left)
        scores = lattice(slice(len(times), len(times) + most + 1), slice(first, first + window))
        path = align_transducer(scores[:, :, 0], scores[:-1, :, 1], monotonic, fewest)
        if len(path) == most < left:
            tried *= 2
            continue
        decided = [time for time in path if time.start < 3 * window // 4]
        times += _shifted(decided, first)
        first += 3 * window // 4
    scores = lattice(slice(len(times), None), slice(first, None))
    return times + _shifted(align_transducer(scores[:, :, 0], scores[:-1, :, 1], monotonic), first)


def align_transducer(
    blanks: np.ndarray, labels: np.ndarray, monotonic: bool, fewest: int | None = None
) -> list[LabelTime]:
    """The best path, given the log probabilities of the blank [U+1, T] and of the next label [U, T] after u labels.

    With `fewest`, it may end after so many labels or more.
    """
    waits = np.pad(blanks.astype(np.float64).cumsum(1), ((0, 0), (1, 0)))  # [U+1, T+1]: blanks on all frames before t
    best = waits[0]  # [T+1]: the best path that reaches frame t with the labels so far
    merits = []  # for each label, [T+1]: comparable scores of being at frame t right after emitting it
    totals = [best[-1]]  # of the best path to the end with each number of labels
    for emitted, wait in zip(labels, waits[1:], strict=True):
        entering = np.pad(best[:-1] + emitted, (1, 0) if monotonic else (0, 1), constant_values=-np.inf)
        merits.append(entering - wait)
        best = wait + np.maximum.accumulate(merits[-1])
        totals.append(best[-1])

    count = len(labels) if fewest is None else fewest + int(np.argmax(totals[fewest:]))
    times, frame = [], blanks.shape[1]
    for position in reversed(range(count)):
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
