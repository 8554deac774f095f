"""What a `BeamSearch` needs to give lattices: a trace for each utterance before it, and their reading after it."""

import functools
from collections.abc import Sequence

import numpy as np

from runtime.formats.lattice import Lattice
from runtime.lattices.rescoring import rescored
from runtime.search.decoding import Decoding
from runtime.search.hypothesis import Hypothesis
from runtime.search.ngram_scorer import NgramScorer
from runtime.search.protocols import LabelScorer
from runtime.search.trace import Recombination, Trace, new_trace
from runtime.search.trace_lattice import TraceReader
from runtime.specs import BeamSearch, SpecError
from runtime.text.tokenizer import Tokenizer


class LatticeMaker:
    def __init__(
        self,
        decoding: Decoding,
        tokenizer: Tokenizer,
        search: BeamSearch,
        lm: LabelScorer | None,
        prior: np.ndarray | None,
    ) -> None:
        self._decoding, self._tokenizer, self._search, self._prior = decoding, tokenizer, search, prior
        self._word_ngram = lm.by_words if isinstance(lm, NgramScorer) else None

    def new_trace(self, frames: int, max_labels: int) -> Trace:
        steps = frames if self._decoding.label_takes_frame else frames + max_labels
        return new_trace(self._rule, self._search.size, steps)

    def lattice(self, trace: Trace, hypotheses: Sequence[Hypothesis], frames: int) -> Lattice:
        scales = self._search.all_scales()
        reader = TraceReader(trace, self._tokenizer, scales, self._prior, self._decoding.frame_seconds)
        lattice = reader.lattice(hypotheses, frames)
        if self._word_ngram is None:
            return lattice
        # No path's sum changes. But the search's LM look-ahead has charged parts of some words to their neighbours.
        return rescored(lattice, "lm", scales["lm"], self._word_ngram)

    @functools.cached_property
    def _rule(self) -> Recombination:
        if (labels := self._decoding.label_context) is None:
            raise SpecError(f"{self._decoding.name} gives no lattices. They take CTC or a transducer.")
        if (stateless := self._decoding.stateless_transducer) is not None:
            labels = stateless.mix.in_features // stateless.embedding.embedding_dim
        return Recombination.of(self._tokenizer.spellings, self._search.lattice_context, labels)
