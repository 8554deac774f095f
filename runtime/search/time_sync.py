"""Batched beam search along the alignment, for CTC and transducers.

In each step a hypothesis takes one symbol: it stays as it is (a blank, or CTC's repeat) or gains a label. Where a
label does not take a frame, hypotheses of different lengths are at different frames (Saon et al., 2020). Those with
the same labels are always at the same frame, so all their alignments can be summed.
"""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from runtime.search.beam import Beam, BeamSettings
from runtime.search.frame_scorers import FrameScorer
from runtime.search.hypothesis import Hypothesis, Pruning, best_first
from runtime.search.state import put, take
from runtime.search.trace import NONE, Trace, note_step
from runtime.transfers import to_device, to_host

_KEY_MULTIPLIER = 0x2545F4914F6CDD1D


def time_sync_search(model: FrameScorer, settings: BeamSettings) -> list[list[Hypothesis]]:
    """The N-best list of each utterance."""
    return _Search(model, Beam(settings), settings.pruning, settings.traces).run()


class _Search:
    """Tensors are [N], one entry for each row of the beam. A row whose acoustic score is -inf is not in use."""

    def __init__(self, model: FrameScorer, beam: Beam, pruning: Pruning, traces: Sequence[Trace]) -> None:
        self.model, self.beam, self.pruning, self.traces = model, beam, pruning, traces
        self.state = model.start(len(beam.rows))
        # The log probability of the alignments that end in a blank, and of those that end in the last label.
        self.am_blank = torch.where(beam.rows % beam.size == 0, 0.0, -math.inf).double()
        self.am_label = torch.full_like(self.am_blank, -math.inf)
        self.last = torch.zeros_like(beam.rows)
        # 64-bit hashes of the labels, and of the labels without the last one.
        self.keys, self.parent_keys = torch.ones_like(beam.rows), torch.zeros_like(beam.rows)

    def run(self) -> list[list[Hypothesis]]:
        lengths = self.model.lengths.repeat_interleave(self.beam.size)
        for step in itertools.count():
            frames = torch.full_like(lengths, step) if self.model.label_takes_frame else step - self.beam.lengths
            am = self.am_blank.logaddexp(self.am_label)
            running = (frames < lengths) & (am > -math.inf)
            log_probs = self._log_probs(frames, running)
            if not self._step(step, frames, am, log_probs, running):
                break
        return self._results(am, end=log_probs.shape[1] - 1)

    def _log_probs(self, frames: Tensor, running: Tensor) -> Tensor:
        """[N, V+1]. A hypothesis that has seen its last frame waits for the others, with blanks that cost nothing."""
        log_probs = self.model.log_probs(self.state, frames.view(self.beam.batch, -1)).flatten(0, 1)
        log_probs.masked_fill_(~running[:, None], -math.inf)
        log_probs[:, -1].masked_fill_(~running, 0.0)
        return log_probs

    def _step(self, step: int, frames: Tensor, am: Tensor, log_probs: Tensor, running: Tensor) -> bool:
        """Give each hypothesis a symbol. If none is `running`, return False and change nothing."""
        beam = self.beam
        has_parent, parents = self._parents(am)
        emitted = (self._am_before(am, parents, self.last) + log_probs[parents, self.last]).where(has_parent, -math.inf)
        stay_blank, stay_label = am + log_probs[:, -1], self._am_of_last_label(emitted, log_probs)
        stay = beam.combine({**beam.scores, "am": stay_blank.logaddexp(stay_label)})

        label_log_probs, labels = log_probs[:, :-1].topk(min(self.pruning.candidates, log_probs.shape[1] - 1))
        # An extension that is in the beam already was summed into it above. Rows without a parent mark the blank.
        classes = log_probs.shape[1]
        in_beam = torch.zeros_like(log_probs, dtype=torch.bool, memory_format=torch.contiguous_format)  # [N, V+1]
        in_beam.view(-1).scatter_(0, parents * classes + self.last.where(has_parent, classes - 1), True)
        refused = in_beam.gather(1, labels) | beam.is_full()[:, None]
        scores = beam.scores_after(labels)
        scores["am"] = (self._am_before(am, beam.rows[:, None], labels) + label_log_probs).masked_fill(
            refused, -math.inf
        )

        stays, taken_over, is_new = self._prune(stay, beam.combine(scores))
        goes_on, taken_over, is_new = to_host((running.any(), taken_over, is_new))  # the step's one wait for a GPU
        if not goes_on:
            return False
        self.am_blank, self.am_label = stay_blank.where(stays, -math.inf), stay_label.where(stays, -math.inf)
        rows, chosen = taken_over.nonzero()[:, 0], is_new.nonzero()[:, 0]  # [M]
        if len(rows):
            extensions = to_device(chosen, labels.device)
            chosen_scores = {name: score.flatten()[extensions] for name, score in scores.items()}
            self._extend(rows, chosen // labels.shape[1], labels.flatten()[extensions], chosen_scores)
        if self.traces:
            slots, parents = beam.rows % beam.size, parents.where(has_parent, NONE)
            new_rows = to_device(rows, labels.device)
            slots[new_rows], emitted[new_rows] = NONE, self.am_label[new_rows]
            parents[new_rows] = to_device(chosen // labels.shape[1], labels.device)
            self._recombine(step, frames[parents], emitted, slots, (parents % beam.size).where(parents != NONE, NONE))
        return True

    def _recombine(self, step: int, frames: Tensor, emitted: Tensor, slots: Tensor, parent_slots: Tensor) -> None:
        """Describe the beam to the traces, on the host, and drop the hypotheses that join others."""
        beam = self.beam
        fields: dict[str, Tensor] = {
            "label": self.last,
            "frame": frames,
            "context": beam.ngram_contexts(),
            "am": emitted,
            "score": beam.combine({**beam.scores, "am": emitted}) / beam.scales["am"],
            "total_am": self.am_blank.logaddexp(self.am_label),
            "slot": slots,
            "parent_slot": parent_slots,
            **{name: beam.scores[name] for name in ("lm", "ilm") if name in beam.scores},
        }
        for name, values in to_host(fields).items():
            for trace, own in zip(self.traces, values.numpy().reshape(beam.batch, beam.size), strict=True):
                trace.beam[name] = own
        for trace in self.traces:
            note_step(trace, step, beam.size)
        dropped = torch.from_numpy(np.concatenate([trace.heads == NONE for trace in self.traces]))
        for am in (self.am_blank, self.am_label):
            am.masked_fill_(to_device(dropped, am.device), -math.inf)

    def _parents(self, am: Tensor) -> tuple[Tensor, Tensor]:
        """Whether the beam holds a row's labels without the last one; and if so, in which row."""
        shape = (self.beam.batch, self.beam.size)
        in_use = (am > -math.inf).view(shape)
        related = self.parent_keys.view(shape)[:, :, None] == self.keys.view(shape)[:, None, :]  # [B, child, parent]
        has_parent, parents = (related & in_use[:, :, None] & in_use[:, None, :]).max(2)
        return has_parent.flatten(), (self.beam.first_rows + parents).flatten()

    def _am_of_last_label(self, emitted: Tensor, log_probs: Tensor) -> Tensor:
        """The alignments that end in each hypothesis's last label after this step: repeated, or just `emitted`."""
        if not self.model.merges_repeats:
            return emitted
        return (self.am_label + log_probs[self.beam.rows, self.last]).logaddexp(emitted)

    def _am_before(self, am: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
        """The alignments of `rows` that `labels` can follow as new labels: in CTC, a double needs a blank between."""
        if not self.model.merges_repeats:
            return am[rows]
        return torch.where(labels == self.last[rows], self.am_blank[rows], am[rows])

    def _prune(self, stay: Tensor, extended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Choose among the scores `stay` [N] and `extended` [N, C].

        Returns whether each row stays [N], whether a new hypothesis takes it over [N], and whether each extension is
        one of those [N * C].
        """
        batch, size = self.beam.batch, self.beam.size
        scores = torch.cat([stay.view(batch, size), extended.view(batch, -1)], dim=1)
        best, choices = scores.topk(size)
        kept = torch.zeros_like(scores, dtype=torch.bool).scatter(
            1, choices, best > best[:, :1] - self.pruning.threshold
        )
        stays, is_new = kept[:, :size], kept[:, size:]
        taken_over = ~stays & ((~stays).cumsum(1) <= is_new.sum(1, keepdim=True))
        return stays.flatten(), taken_over.flatten(), is_new.flatten()

    def _extend(self, rows: Tensor, parents: Tensor, labels: Tensor, scores: Mapping[str, Tensor]) -> None:
        """`rows` and `parents` are on the host."""
        self.beam.extend(rows, parents, labels, scores)
        self.state = put(self.state, rows, self.model.advance(take(self.state, parents), labels))
        rows, parents = to_device(rows, labels.device), to_device(parents, labels.device)
        self.am_label[rows], self.last[rows] = scores["am"], labels
        self.parent_keys[rows] = keys = self.keys[parents]
        self.keys[rows] = (keys ^ (keys >> 31)) * _KEY_MULTIPLIER + labels

    def _results(self, am: Tensor, end: int) -> list[list[Hypothesis]]:
        ended = self.beam.scores_after(torch.full_like(self.last, end)[:, None])
        scores = {"am": am} | {name: score[:, 0] for name, score in ended.items()}
        lists: list[list[Hypothesis]] = [[] for _ in range(self.beam.batch)]
        for utterance, hypothesis in self.beam.hypotheses(to_host(self.beam.snapshot(am > -math.inf, scores))):
            lists[utterance].append(hypothesis)
        return [best_first(hypotheses, self.beam.scales) for hypotheses in lists]
