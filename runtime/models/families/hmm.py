"""The full-sum HMM."""

import dataclasses
import math

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from runtime import specs
from runtime.data.batch import Batch
from runtime.kernels import Alignment, Automata, HmmCosts, full_sum_loss, hmm_automata, viterbi_alignment
from runtime.models.base import Loss
from runtime.models.export import Export, Tensors
from runtime.models.families.acoustic import AcousticModel
from runtime.models.families.transcripts import pronounced
from runtime.padding import valid_mask, zero_padding
from runtime.search.decoding import Decoding, HmmDecoding
from runtime.search.lexicon.topology import HmmTopology
from runtime.text.tokenizer import Tokenizer
from runtime.transfers import to_host

SILENCE = "[SILENCE]"

_PRIOR_UPDATE = 0.05  # the weight of one batch in the running mean
_PRIOR_FLOOR = 1e-6  # keeps a class that has not been seen for long from outscoring all others


class Hmm(AcousticModel):
    """State s of label l has the class `l * states_per_label + s`. Silence is the last class."""

    kernels = ("full_sum",)
    prior: Tensor

    def __init__(self, spec: specs.Hmm, tokenizer: Tokenizer) -> None:
        super().__init__(spec, tokenizer)
        self.spec = spec
        suffixes = [f".{state}" for state in range(spec.states_per_label)] if spec.states_per_label > 1 else [""]
        self.class_names = [label + suffix for label in tokenizer.labels for suffix in suffixes] + [SILENCE]
        self.hmm_output = nn.Linear(self.encoder.output_dim, len(self.class_names))
        self.register_buffer("prior", torch.full([len(self.class_names)], 1 / len(self.class_names)))
        self.costs = HmmCosts(
            loop=spec.loop_cost,
            forward=spec.forward_cost,
            skip=math.inf if spec.skip_cost is None else spec.skip_cost,
            silence_loop=spec.silence_loop_cost,
            silence_entry=spec.silence_entry_cost,
        )
        self._topology = HmmTopology(spec.states_per_label, self.costs)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        """For each frame. Once divided by the prior, scores are no probabilities, so the loss can be negative."""
        scores, lengths = self._scores(batch)
        return {"full_sum": Loss(full_sum_loss(scores, self._automata(batch)[0], lengths, normalize=False), lengths)}

    def align(self, batch: Batch) -> Alignment:
        """The best paths. Their positions count the batch's labels, or with a lexicon its words."""
        scores, lengths = self._scores(batch)
        automata, label_positions = self._automata(batch)
        alignment = viterbi_alignment(scores, automata, lengths, normalize=False)
        if label_positions is None:
            return alignment
        assert alignment.positions is not None
        with_silence = nn.functional.pad(label_positions, (1, 0), value=-1).to(scores.device)
        return alignment._replace(positions=with_silence.gather(1, alignment.positions + 1))

    def decoding(self) -> Decoding:
        return HmmDecoding(self, lambda encoded: self._scaled(self._frame_log_probs(encoded)), self._topology)

    def frame_labels(self, batch: Batch) -> tuple[Tensor, Tensor]:
        scores, lengths = self._scores(batch)
        return scores.argmax(2) // self.spec.states_per_label, lengths

    def export(self) -> Export:
        return dataclasses.replace(super().export(), metadata={"labels": self.class_names})

    def _exported_outputs(self, encoded: Tensor, lengths: Tensor) -> Tensors:
        return {"output": self.hmm_output(encoded).log_softmax(2)} | super()._exported_outputs(encoded, lengths)

    def _scores(self, batch: Batch) -> tuple[Tensor, Tensor]:
        encoded, lengths = self.encode(batch.audio, batch.audio_lengths)
        log_probs = self._frame_log_probs(encoded)
        scores = self._scaled(log_probs)
        if self.training:
            mean = _mean_posteriors(log_probs.detach(), lengths)
            self.prior.lerp_(mean.where(mean.isfinite(), self.prior), _PRIOR_UPDATE)
        return scores, lengths

    def _frame_log_probs(self, encoded: Tensor) -> Tensor:
        return self.hmm_output(encoded).float().log_softmax(dim=-1)

    def _scaled(self, log_probs: Tensor) -> Tensor:
        return self.spec.am_scale * log_probs - self.spec.prior_scale * self.prior.clamp(min=_PRIOR_FLOOR).log()

    def _automata(self, batch: Batch) -> tuple[Automata, Tensor | None]:
        """The HMMs of the transcripts, and for each state [B, states] the position of its label, unless the
        automata count words.

        Labels that belong to no word, such as a space, get no state: silence takes their place.
        """
        if (transcripts := pronounced(batch, self.tokenizer)) is not None:
            return self._topology.automata(transcripts, len(self.tokenizer)), None
        targets, lengths = to_host((batch.targets, batch.target_lengths))
        states = self.spec.states_per_label
        rows = []  # for each label of a word: its position, and whether it begins the word
        for labels, length in zip(targets.tolist(), lengths.tolist(), strict=True):
            spans = dict.fromkeys((begin, end) for _, begin, end in self.tokenizer.word_spans(labels[:length]))
            pairs = [(position, position == begin) for begin, end in spans for position in range(begin, end)]
            rows.append(torch.tensor(pairs, dtype=torch.int64).view(-1, 2))
        positions, begins_word = pad_sequence(rows, batch_first=True).repeat_interleave(states, dim=1).unbind(2)
        state = torch.arange(positions.shape[1]) % states
        automata = hmm_automata(
            targets.gather(1, positions) * states + state,
            [len(row) * states for row in rows],
            self.costs,
            silence=len(self.class_names) - 1,
            word_starts=begins_word.bool() & (state == 0),
        )
        return automata, positions


def _mean_posteriors(log_probs: Tensor, lengths: Tensor) -> Tensor:
    """[V] over the real frames of [B, T, V]."""
    if log_probs.is_cuda:  # selecting them would wait for the GPU
        return zero_padding(log_probs.exp(), lengths).sum(dim=(0, 1)) / lengths.sum()
    return log_probs[valid_mask(lengths, log_probs.shape[1])].exp().mean(dim=0)
