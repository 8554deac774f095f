"""From audio to N-best lists: a model, a search spec, and all that the spec names, loaded once."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from runtime.errors import MeropeError
from runtime.formats.lattice import Lattice
from runtime.kernels.bridge import as_array
from runtime.kernels.threads import for_each_sequence
from runtime.longform.transcript import Word
from runtime.models.base import Model
from runtime.padding import zero_padding
from runtime.precision import computing_in
from runtime.search.beam import BeamSettings
from runtime.search.ctc_prefix import CtcPrefixSearch
from runtime.search.fusing import load_label_prior
from runtime.search.hypothesis import Hypothesis, Pruning
from runtime.search.label_scorers import TableScorer
from runtime.search.lattice_maker import LatticeMaker
from runtime.search.lexicon.decoder import LexiconDecoder
from runtime.search.lexicon.decoder import Trace as LexiconTrace
from runtime.search.ngram_scorer import NgramScorer
from runtime.search.protocols import LabelScorer
from runtime.search.scorer_loading import load_label_scorer
from runtime.search.stateless_transducer import copy_weights
from runtime.search.trace import NO_TRACE, Trace
from runtime.search.transducer_greedy import TransducerGreedySearch
from runtime.search.transducer_prefix import TransducerPrefixSearch
from runtime.specs import BeamSearch, LexiconSearch, Search, SpecError
from runtime.text.tokenizer import Tokenizer

_Found = TypeVar("_Found")


class Recognizer:
    """`recognizer(audio, lengths)` is `search` after `encode`. The model is in evaluation mode, on its device."""

    def __init__(self, model: Model, tokenizer: Tokenizer, search: Search) -> None:
        self.tokenizer, self._spec, self._scales = tokenizer, search, search.all_scales()
        self._decoding = model.decoding()
        self.sample_rate, self.device = self._decoding.sample_rate, self._decoding.device
        self.min_samples, self.max_samples = self._decoding.min_samples, self._decoding.max_samples
        self._prefix_search: CtcPrefixSearch | None = None
        self._transducer_search: TransducerGreedySearch | TransducerPrefixSearch | None = None
        self._scorers: dict[str, LabelScorer] = {}
        self._lattice_maker: LatticeMaker | None = None
        self._lexicon: LexiconDecoder | None = None
        if isinstance(search, LexiconSearch):
            if self._decoding.topology is None:
                raise SpecError(f"A LexiconSearch is for CTC and the Hmm, not for this {self._decoding.name}.")
            self._lexicon = LexiconDecoder(search, tokenizer, self._decoding.topology)
        elif isinstance(search, BeamSearch):
            self._load_fused(search)
        else:
            self._choose_compiled(lm=None, prior=None)

    def __call__(self, audio: Tensor, lengths: Tensor) -> list[dict[str, Hypothesis]]:
        return self.search(*self.encode(audio, lengths))

    @torch.no_grad()
    def encode(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [B, samples] to frames [B, T, D], with zeros for padding, and their lengths."""
        with computing_in(self._spec.precision, self.device):
            encoded, lengths = self._decoding.encode(audio, lengths)
        return zero_padding(encoded, lengths), lengths

    @torch.no_grad()
    def search(self, encoded: Tensor, lengths: Tensor) -> list[dict[str, Hypothesis]]:
        """For each utterance, at least one hypothesis: they are keyed by their words, best first.

        Of those that cut the same words into different labels, only the best is kept.
        """
        with computing_in(self._spec.precision, self.device):
            return self._by_words(self._label_lists(encoded, lengths))

    @torch.no_grad()
    def search_with_lattices(
        self, encoded: Tensor, lengths: Tensor
    ) -> tuple[list[dict[str, Hypothesis]], list[Lattice]]:
        """What `search` returns, less the hypotheses that were recombined, and lattices with the same best words."""
        if (lexicon := self._lexicon) is not None:
            with computing_in(self._spec.precision, self.device):
                found = self._trace_each(lexicon, encoded, lengths, lambda trace: (trace, lexicon.nbest(trace)))
            lists = self._by_words([hypotheses for _, hypotheses in found])
            return lists, [lexicon.lattice(trace, self._decoding.frame_seconds) for trace, _ in found]
        if (maker := self._lattice_maker) is None:
            raise SpecError(f"{type(self._spec).__name__} gives no lattices. Use a BeamSearch.")
        frame_counts = lengths.tolist()
        traces = [maker.new_trace(*each) for each in zip(frame_counts, self._max_labels(lengths).tolist(), strict=True)]
        with computing_in(self._spec.precision, self.device):
            label_lists = self._label_lists(encoded, lengths, traces)
        return self._by_words(label_lists), list(map(maker.lattice, traces, label_lists, frame_counts))

    def _by_words(self, label_lists: list[list[Hypothesis]]) -> list[dict[str, Hypothesis]]:
        decode = self.tokenizer.decode if self._lexicon is None else self._lexicon.text
        results = []
        for hypotheses in label_lists:
            if not hypotheses or not math.isfinite(hypotheses[0].scores["am"]):
                raise MeropeError("The scores are NaN or infinite. A training has diverged, or the audio holds NaN.")
            by_words: dict[str, Hypothesis] = {}
            for hypothesis in hypotheses:
                by_words.setdefault(decode(hypothesis.labels), hypothesis)
            results.append(by_words)
        return results

    @torch.no_grad()
    def time_words(self, frames: Tensor, labels: Sequence[int]) -> list[Word]:
        """The words of a hypothesis that was found for `frames` [T, D], by forced alignment."""
        if self._lexicon is None:
            times = self._decoding.label_times(frames.float(), labels) if labels else []
            spans = self.tokenizer.word_spans(labels)
        else:  # the labels are words
            times = self._lexicon.word_times(self._frame_scores(frames[None].float())[0], labels)
            spans = [(self._lexicon.words[word], index, index + 1) for index, word in enumerate(labels)]
        seconds, words = self._decoding.frame_seconds, []
        for text, begin, end in spans:
            confidence = math.exp(sum(time.log_prob for time in times[begin:end]))
            words.append(Word(text, times[begin].start * seconds, times[end - 1].end * seconds, confidence))
        return words

    def _load_fused(self, search: BeamSearch) -> None:
        labels = len(self.tokenizer)
        self._pruning = Pruning(search.size, search.threshold, search.candidates)
        self._joint_ctc = self._decoding.joint_ctc() if search.ctc else None
        if search.internal_lm:
            self._scorers["ilm"] = self._decoding.internal_lm()
        lm = None if search.lm is None else load_label_scorer(search.lm, self.tokenizer, self.device)
        prior = load_label_prior(search.prior, self.tokenizer) if search.prior else None
        self._lattice_maker = LatticeMaker(self._decoding, self.tokenizer, search, lm, prior)
        if self._choose_compiled(lm, prior):
            return
        if isinstance(lm, NgramScorer):
            lm.compile()
        if lm is not None:
            self._scorers["lm"] = lm
        if prior is not None:
            self._scorers["prior"] = TableScorer(prior, self.device)
        self._scorers["length"] = TableScorer(np.ones(labels), self.device)

    def _choose_compiled(self, lm: LabelScorer | None, prior: np.ndarray | None) -> bool:
        """The one place in which a compiled search is chosen, if any fits. It gives the results of the torch search."""
        if lm is not None and not isinstance(lm, NgramScorer):
            return False
        decoding, ngram, is_beam = self._decoding, None if lm is None else lm.ngram, isinstance(self._spec, BeamSearch)
        is_ctc = decoding.frame_log_probs is not None and (decoding.topology is None or decoding.topology.has_blank)
        if is_ctc and is_beam:
            self._prefix_search = CtcPrefixSearch(len(self.tokenizer), self._pruning, self._scales, ngram, prior)
            return True
        if decoding.stateless_transducer is None or self.device.type != "cpu":  # a GPU keeps the joint network
            return False
        transducer = copy_weights(decoding.stateless_transducer), decoding.label_takes_frame
        if is_beam:
            self._transducer_search = TransducerPrefixSearch(*transducer, self._pruning, self._scales, ngram, prior)
        else:
            self._transducer_search = TransducerGreedySearch(*transducer)
        return True

    def _label_lists(self, encoded: Tensor, lengths: Tensor, traces: Sequence[Trace] = ()) -> list[list[Hypothesis]]:
        if (lexicon := self._lexicon) is not None:
            return self._trace_each(lexicon, encoded, lengths, lexicon.nbest)
        if self._prefix_search is not None and self._decoding.frame_log_probs is not None:
            batch = self._decoding.frame_log_probs(encoded).float().cpu().numpy()  # [B, T, V+1]
            utterances = zip(batch, lengths.tolist(), traces or [NO_TRACE] * len(batch), strict=True)
            return [self._prefix_search(x[:length], trace) for x, length, trace in utterances]
        max_labels = self._max_labels(lengths)
        if self._transducer_search is not None and self._decoding.stateless_transducer is not None:
            frames = self._decoding.stateless_transducer.project_frames(encoded)
            return _search_each(self._transducer_search, frames, lengths, max_labels, traces)
        if not isinstance(self._spec, BeamSearch):
            return [[hypothesis] for hypothesis in self._decoding.greedy(encoded, lengths, max_labels)]
        scorers = dict(self._scorers)
        if self._joint_ctc is not None:
            scorers["ctc"] = self._joint_ctc(encoded, lengths)
        return self._decoding.beam_search(
            encoded, lengths, BeamSettings(scorers, self._scales, self._pruning, max_labels, traces)
        )

    def _frame_scores(self, encoded: Tensor) -> Tensor:
        assert self._decoding.frame_log_probs is not None
        return self._decoding.frame_log_probs(encoded).float()

    def _trace_each(
        self, lexicon: LexiconDecoder, encoded: Tensor, lengths: Tensor, use: Callable[[LexiconTrace], _Found]
    ) -> list[_Found]:
        """Searches the utterances through the lexicon, spread over torch's threads."""
        batch, frame_counts = self._frame_scores(encoded).cpu().numpy(), lengths.tolist()  # [B, T, classes]
        found: dict[int, _Found] = {}
        for_each_sequence(lambda b: found.update({b: use(lexicon.trace(batch[b, : frame_counts[b]]))}), lengths)
        return [found[b] for b in range(len(batch))]

    def _max_labels(self, lengths: Tensor) -> Tensor:
        if self._decoding.label_takes_frame:
            return lengths
        return (lengths.double() * self._decoding.frame_seconds * self._spec.max_labels_per_second).ceil().long()


def _search_each(
    search: Callable[..., list[Hypothesis]],
    frames: Tensor,
    lengths: Tensor,
    max_labels: Tensor,
    traces: Sequence[Trace],
) -> list[list[Hypothesis]]:
    """The utterances of `frames` [B, T, J], spread over torch's threads."""
    batch, frame_counts, label_limits = as_array(frames), lengths.tolist(), max_labels.tolist()
    lists: list[list[Hypothesis]] = [[] for _ in batch]

    def search_one(b: int) -> None:
        lists[b] = search(batch[b, : frame_counts[b]], label_limits[b], *traces[b : b + 1])

    for_each_sequence(search_one, lengths)
    return lists
