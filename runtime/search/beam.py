"""The hypotheses of a batch, with their named scores and the states of their scorers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from runtime.search.hypothesis import Hypothesis, Pruning
from runtime.search.ngram_scorer import NgramScorer
from runtime.search.protocols import LabelScorer
from runtime.search.state import put, take
from runtime.search.trace import Trace
from runtime.transfers import to_device


class BeamSettings(NamedTuple):
    scorers: Mapping[str, LabelScorer]  # what is fused with the acoustic model, whose own score is named "am"
    scales: Mapping[str, float]
    pruning: Pruning
    max_labels: Tensor  # [B]: the length limit of each utterance
    traces: Sequence[Trace] = ()  # one for each utterance, if lattices are wanted


class Snapshot(NamedTuple):
    """All rows of a beam, for `to_host`."""

    wanted: Tensor  # [N] whether to make a hypothesis of the row
    labels: Tensor  # [N, U]
    lengths: Tensor  # [N]
    scores: dict[str, Tensor]  # [N] each


class Beam:
    """Has `size` rows for each utterance: N = batch * size rows in all. The search knows which of them are in use."""

    def __init__(self, settings: BeamSettings) -> None:
        scorers, scales, (size, _, _), max_labels, _ = settings
        self.batch, self.size, self.scales = len(max_labels), size, scales
        self.rows = torch.arange(self.batch * size, device=max_labels.device)
        self.first_rows = self.rows[::size, None]  # [B, 1]
        self.lengths = torch.zeros_like(self.rows)
        self.scores = {name: torch.zeros_like(self.rows, dtype=torch.float64) for name in scorers}
        self.states = {name: scorer.start(len(self.rows)) for name, scorer in scorers.items()}
        self._scorers = scorers
        self._max_labels = max_labels.repeat_interleave(size)
        self._labels = self.rows.new_zeros(len(self.rows), int(max_labels.max()) + 1)
        self._extensions = 0  # no hypothesis has more labels

    def is_full(self) -> Tensor:
        """[N]: whether a hypothesis has reached its length limit."""
        return self.lengths >= self._max_labels

    def ngram_contexts(self) -> Tensor:
        """[N]: the state of a fused n-gram, or else zeros."""
        lm = self._scorers.get("lm")
        return lm.contexts(self.states["lm"]) if isinstance(lm, NgramScorer) else torch.zeros_like(self.rows)

    def scores_after(self, labels: Tensor) -> dict[str, Tensor]:
        """The named scores that each hypothesis would have after each of its `labels` [N, C]."""
        return {
            name: self.scores[name][:, None] + scorer.score(self.states[name], labels)
            for name, scorer in self._scorers.items()
        }

    def combine(self, scores: Mapping[str, Tensor]) -> Tensor:
        """The scaled sum. A score whose scale is zero has no say, even if it is infinite."""
        return torch.stack([self.scales[name] * score for name, score in scores.items() if self.scales[name]]).sum(0)

    def extend(self, rows: Tensor, parents: Tensor, labels: Tensor, scores: Mapping[str, Tensor]) -> None:
        """Overwrite `rows` with the hypotheses in `parents`, each one label longer. All are [M]; `rows` rise.

        The other rows stay where they are, so a step in which few labels are emitted moves few caches.
        `rows` and `parents` are on the host.
        """
        for name, scorer in self._scorers.items():
            advanced = scorer.advance(take(self.states[name], parents), labels)
            self.states[name] = advanced if len(rows) == len(self.rows) else put(self.states[name], rows, advanced)
        rows, parents = to_device(rows, labels.device), to_device(parents, labels.device)
        lengths = self.lengths[parents]
        self._labels[rows] = self._labels[parents]
        self._labels[rows, lengths] = labels
        self.lengths[rows] = lengths + 1
        self._extensions += 1
        for name in self._scorers:
            self.scores[name][rows] = scores[name]

    def snapshot(self, wanted: Tensor, scores: Mapping[str, Tensor]) -> Snapshot:
        """`scores` are the final ones. It holds until the beam is extended."""
        return Snapshot(wanted, self._labels[:, : self._extensions], self.lengths, dict(scores))

    def hypotheses(self, snapshot: Snapshot) -> list[tuple[int, Hypothesis]]:
        """The utterance and the hypothesis of each wanted row of a `snapshot` that is on the host."""
        rows = snapshot.wanted.nonzero()[:, 0]
        values = {name: score[rows].tolist() for name, score in snapshot.scores.items()}
        entries = zip(rows.tolist(), snapshot.labels[rows].tolist(), snapshot.lengths[rows].tolist(), strict=True)
        return [
            (row // self.size, Hypothesis(tuple(labels[:length]), {name: values[name][i] for name in values}))
            for i, (row, labels, length) in enumerate(entries)
        ]
