"""Scoring whole sentences, with any scorer."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from runtime.data.batching import inference_batches
from runtime.errors import DataError
from runtime.formats.text import FilePath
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


def require_same_labels(of_lm: Tokenizer, of_model: Tokenizer, file: FilePath) -> None:
    if of_lm.fingerprint != of_model.fingerprint:
        raise DataError(
            f"The LM {file} and the acoustic model have different vocabularies ({len(of_lm)} labels of the unit "
            f"{of_lm.unit!r} against {len(of_model)} of {of_model.unit!r}). Train the LM with the model's vocabulary, "
            "or apply it afterwards with Rescore."
        )


def score_all(scorer: SentenceScorer, sentences: Iterable[str], batch_characters: int) -> dict[str, float]:
    """The score of each distinct sentence. They are scored in batches of similar lengths."""
    distinct = list(dict.fromkeys(sentences))
    scores: dict[str, float] = {}
    for indices in inference_batches(np.array([len(sentence) + 1 for sentence in distinct]), batch_characters):
        batch = [distinct[index] for index in indices]
        values = halving(scorer, batch)
        if len(values) != len(batch):
            raise SpecError(f"The scorer gave {len(values)} scores for {len(batch)} sentences. Return one for each.")
        scores.update(zip(batch, map(float, values), strict=True))
    return scores
