"""Scoring whole sentences, with any scorer."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from runtime.data.batching import inference_batches
from runtime.progress import with_progress
from runtime.search.memory import halving
from runtime.search.protocols import SentenceScorer
from runtime.specs import SpecError
from runtime.text.tokenizer import Tokenizer


def by_labels(tokenizer: Tokenizer, score_labels: Callable[[list[list[int]]], Sequence[float]]) -> SentenceScorer:
    """A scorer of sentences from one of label sequences. A sentence that the labels cannot spell scores -inf."""

    def score(sentences: Sequence[str]) -> list[float]:
        has_unknown = tokenizer.unknown_index is not None
        possible = [sentence for sentence in sentences if has_unknown or not tokenizer.unknown_symbols(sentence)]
        values = score_labels([tokenizer.encode(sentence) for sentence in possible]) if possible else []
        scores = dict(zip(possible, values, strict=True))
        return [scores.get(sentence, -math.inf) for sentence in sentences]

    return score


def score_all(scorer: SentenceScorer, sentences: Iterable[str], batch_characters: int) -> dict[str, float]:
    """The score of each distinct sentence. They are scored in batches of similar lengths."""
    distinct = list(dict.fromkeys(sentences))
    scores: dict[str, float] = {}
    plan = inference_batches(np.array([len(sentence) + 1 for sentence in distinct]), batch_characters)
    for indices in with_progress(plan, "sentences", len(plan)):
        batch = [distinct[index] for index in indices]
        values = halving(scorer, batch)
        if len(values) != len(batch):
            raise SpecError(f"The scorer gave {len(values)} scores for {len(batch)} sentences. Return one for each.")
        scores.update(zip(batch, map(float, values), strict=True))
    return scores
