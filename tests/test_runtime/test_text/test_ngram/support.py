import random

import numpy as np

from runtime.formats.arpa import Arpa, Ngrams


def random_sentences(seed, count, num_words=30):
    rng = random.Random(seed)
    words = [f"w{rank}" for rank in range(num_words)]
    weights = [1 / (rank + 1) for rank in range(num_words)]
    return [rng.choices(words, weights, k=rng.randint(0, 9)) for _ in range(count)]


def as_dict(arpa):
    """{words: (log10 probability, log10 back-off weight)}"""
    return {
        tuple(arpa.words[token] for token in tokens): (float(prob), float(backoff))
        for ngrams in arpa.ngrams
        for tokens, prob, backoff in zip(ngrams.tokens, ngrams.log10_probs, ngrams.log10_backoffs, strict=True)
    }


def pruned(arpa, seed):
    """Drop n-grams that begin no longer one, in random order. As after entropy pruning, some suffixes go missing."""
    rng = np.random.default_rng(seed)
    kept, needed = [], set()
    for ngrams in arpa.ngrams[:0:-1]:
        rows = [row for row, tokens in enumerate(ngrams.tokens) if tuple(tokens) in needed or rng.random() < 0.4]
        rng.shuffle(rows)
        kept.insert(0, Ngrams(ngrams.tokens[rows], ngrams.log10_probs[rows], ngrams.log10_backoffs[rows]))
        needed = {tuple(tokens[:-1]) for tokens in kept[0].tokens}
    return Arpa(arpa.words, [arpa.ngrams[0], *kept])
