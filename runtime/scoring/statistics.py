"""How far to trust an error rate, and a difference between two. Utterances are taken to be independent.

The random draws are seeded and do not depend on the order of the utterances, so the same input gives the same figures.
"""

from collections.abc import Sequence

import numpy as np

DRAWS = 10_000
CONFIDENCE = 0.95
SIGNIFICANCE_LEVEL = 0.05


def bootstrap_interval(errors: Sequence[int], words: Sequence[int]) -> tuple[float, float]:
    """The percentile interval of 100 * sum(errors) / sum(words) when utterances are drawn with replacement."""
    # Utterances with equal counts are interchangeable, so the cost grows with the kinds of them, not their number.
    kinds, sizes = np.unique(np.column_stack([errors, words]), axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    totals = np.array([rng.multinomial(len(errors), sizes / len(errors)) @ kinds for _ in range(DRAWS)])
    rates = 100 * totals[:, 0] / np.maximum(totals[:, 1], 1)
    low, high = np.quantile(rates, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def paired_p_value(differences: Sequence[int]) -> float:
    """The two-sided permutation test on how many more errors one system makes than another in each utterance.

    It is the chance of a total at least as far from zero if the two systems' outputs were swapped at random.
    """
    magnitudes, sizes = np.unique(np.abs(differences), return_counts=True)
    positives = np.random.default_rng(0).binomial(sizes, 0.5, size=(DRAWS, len(sizes)))
    totals = (2 * positives - sizes) @ magnitudes
    return (int(np.sum(np.abs(totals) >= abs(sum(differences)))) + 1) / (DRAWS + 1)
