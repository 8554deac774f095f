"""CTC prefix scores, which keep an attention decoder from skipping or repeating audio (Watanabe et al., 2017)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_LOWEST_LOG_PROB = -1e4  # the recursion subtracts sums of log probabilities, which must be finite


class _Prefixes(NamedTuple):
    ends_in_blank: Tensor  # [N, T+1] log probability that the first t frames give the prefix, and end in a blank
    total: Tensor  # [N, T+1] ... and end in anything
    score: Tensor  # [N] log probability of all sentences that begin with the prefix
    last: Tensor  # [N] its last label, or V


class CtcPrefixScorer:
    """A LabelScorer whose scores add up to the CTC log probability of the sentence.

    Its N rows are those of a whole beam: the same number for each utterance, in the order of the batch.
    """

    def __init__(self, log_probs: Tensor, lengths: Tensor) -> None:
        """`log_probs` is [B, T, V+1], with the blank last."""
        self._log_probs = log_probs.transpose(1, 2).clamp(min=_LOWEST_LOG_PROB).contiguous()  # [B, V+1, T]
        self._lengths = lengths
        self._blank = log_probs.shape[2] - 1

    def start(self, rows: int) -> _Prefixes:
        last = self._lengths.new_full((rows,), self._blank)
        all_blank = torch.nn.functional.pad(self._frames_of(last).cumsum(1), (1, 0))
        return _Prefixes(all_blank, all_blank, all_blank.new_zeros(rows), last)

    def score(self, state: _Prefixes, labels: Tensor) -> Tensor:
        whole = state.total.gather(1, self._lengths[self._utterances(len(labels)), None])
        scores = torch.where(labels == self._blank, whole, self._first_frames(state, labels).logsumexp(2))
        return (scores - state.score[:, None]).nan_to_num(nan=-math.inf, neginf=-math.inf)

    def advance(self, state: _Prefixes, labels: Tensor) -> _Prefixes:
        first_frames = self._first_frames(state, labels[:, None])[:, 0]
        ends_in_label = _stay(first_frames, self._frames_of(labels))
        blanks = self._frames_of(torch.full_like(labels, self._blank))
        ends_in_blank = _stay(ends_in_label[:, :-1] + blanks, blanks)
        return _Prefixes(ends_in_blank, ends_in_blank.logaddexp(ends_in_label), first_frames.logsumexp(1), labels)

    def _first_frames(self, state: _Prefixes, labels: Tensor) -> Tensor:
        """[N, C, T]: the log probability of the prefix before frame t, and of the label beginning at it."""
        doubles = (labels == state.last[:, None])[:, :, None]
        before = torch.where(doubles, state.ends_in_blank[:, None, :-1], state.total[:, None, :-1])
        utterances = self._utterances(len(labels))
        padding = torch.arange(before.shape[2], device=labels.device) >= self._lengths[utterances, None, None]
        return (before + self._log_probs[utterances[:, None], labels]).masked_fill(padding, -math.inf)

    def _frames_of(self, labels: Tensor) -> Tensor:
        return self._log_probs[self._utterances(len(labels)), labels].double()

    def _utterances(self, rows: int) -> Tensor:
        return torch.arange(rows, device=self._lengths.device) // (rows // len(self._lengths))


def _stay(entering: Tensor, log_probs: Tensor) -> Tensor:
    """Solves `x[t+1] = logaddexp(x[t] + log_probs[t], entering[t])` from `x[0] = -inf`, without a loop over frames."""
    sums = log_probs.cumsum(1)
    return torch.nn.functional.pad(sums + (entering - sums).logcumsumexp(1), (1, 0), value=-math.inf)
