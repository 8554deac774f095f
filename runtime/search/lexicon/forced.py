"""Forced scoring of sentences through a lexicon."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from runtime.kernels import full_sum_loss
from runtime.search.decoding import Decoding
from runtime.search.protocols import SentenceScorer
from runtime.text.tokenizer import Tokenizer


def pronunciation_scorer(decoding: Decoding, tokenizer: Tokenizer, frames: Tensor) -> SentenceScorer:
    """Sums over all variants and alignments, as training does. A word that the lexicon lacks scores -inf."""
    phones, topology = tokenizer.phones, decoding.topology
    assert phones is not None and topology is not None and decoding.frame_log_probs is not None
    log_probs = decoding.frame_log_probs(frames[None])  # [1, T, classes]

    def score(sentences: Sequence[str]) -> list[float]:
        possible = [sentence for sentence in sentences if not tokenizer.unknown_symbols(sentence)]
        scores: dict[str, float] = {}
        if possible:
            transcripts = [[phones.variants(word) for word in phones.word_indices(sentence)] for sentence in possible]
            automata = topology.automata(transcripts, len(tokenizer))
            lengths = torch.full([len(possible)], len(frames))
            losses = full_sum_loss(log_probs.expand(len(possible), -1, -1), automata, lengths, normalize=False)
            scores = dict(zip(possible, (-losses).tolist(), strict=True))
        return [scores.get(sentence, -math.inf) for sentence in sentences]

    return score
