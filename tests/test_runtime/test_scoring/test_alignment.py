import random

import pytest
from rapidfuzz.distance import Levenshtein

from runtime.errors import DataError
from runtime.scoring import alignment, batched
from runtime.scoring.alignment import align
from runtime.scoring.batched import align_words, count_character_errors
from runtime.scoring.networks import align_networks
from runtime.scoring.results import Counts


def test_an_alignment_holds_both_sides_and_has_the_least_cost():
    rng = random.Random(0)
    for _ in range(500):
        reference, hypothesis = (rng.choices("abcd", k=rng.randint(0, 12)) for _ in range(2))
        edits = align(reference, hypothesis)
        assert [edit.reference for edit in edits if edit.reference] == reference
        assert [edit.hypothesis for edit in edits if edit.hypothesis] == hypothesis
        counts = Counts.of(edits)
        assert count_character_errors([("".join(reference), "".join(hypothesis))]) == [counts.errors]
        assert 3 * counts.errors + counts.substitutions == Levenshtein.distance(
            reference, hypothesis, weights=(3, 3, 4)
        )


def test_the_three_aligners_agree_whatever_the_batches(monkeypatch):
    monkeypatch.setattr(batched, "_BATCH_CELLS", 2000)
    rng = random.Random(1)
    pairs = [[rng.choices("ab語", k=rng.randint(0, 12)) for _ in range(2)] for _ in range(300)]
    expected = [align(*pair) for pair in pairs]
    assert [each.edits() for each in align_words(pairs)] == [align_networks(*pair) for pair in pairs] == expected
    texts = [tuple(map("".join, pair)) for pair in pairs]
    assert count_character_errors(texts) == [Counts.of(edits).errors for edits in expected]


def test_an_error_more_is_accepted_for_correct_words():
    reference, hypothesis = ["a", "b", "c", "d", "e"], ["d", "e", "x", "y", "z"]
    assert Levenshtein.distance(reference, hypothesis) == 5
    assert Counts.of(align(reference, hypothesis)) == Counts(correct=2, deletions=3, insertions=3)


def test_a_table_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(alignment, "MAX_CELLS", 100)
    with pytest.raises(DataError, match="Cut the recording"):
        align(["a"] * 11, ["b"] * 10)
