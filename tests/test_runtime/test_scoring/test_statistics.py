import itertools

import numpy as np
import pytest

from runtime.scoring.statistics import bootstrap_interval, paired_p_value


def test_the_interval_is_that_of_a_plain_bootstrap():
    rng = np.random.default_rng(1)
    words = rng.integers(1, 30, size=200)
    errors = rng.binomial(words, rng.beta(1, 8, size=200))
    draws = rng.integers(200, size=(10_000, 200))
    plain = np.quantile(100 * errors[draws].sum(axis=1) / words[draws].sum(axis=1), [0.025, 0.975])
    assert bootstrap_interval(errors, words) == pytest.approx(plain, abs=0.15)
    assert bootstrap_interval(errors[::-1], words[::-1]) == bootstrap_interval(errors, words)


def test_intervals_without_variation():
    assert bootstrap_interval([1], [4]) == (25, 25)
    assert bootstrap_interval([0, 0], [0, 3]) == (0, 0)


@pytest.mark.parametrize("differences", [[0, 0], [1], [1, 1, 1, 1, 1, 1], [3, -1, 0, 2, 2, 1, -2, 1, 4], [-2, -1, 1]])
def test_the_p_value_is_that_of_trying_all_swaps(differences):
    totals = np.array(list(itertools.product([-1, 1], repeat=len(differences)))) @ differences
    assert paired_p_value(differences) == pytest.approx(np.mean(abs(totals) >= abs(sum(differences))), abs=0.01)
