import functools
import itertools
import random

import numpy as np
import pytest

from runtime.longform import letter_alignment
from runtime.longform.joining import letters
from runtime.longform.letter_alignment import align_letters
from runtime.longform.matching import Matching
from runtime.longform.transcript import Word

LETTERS = "eeettaaooiinnsshhrdlcumwfgyp"


def prose(rng, count):
    return ["".join(rng.choices(LETTERS, k=rng.randint(2, 8))) for _ in range(count)]


def hear(rng, words, error_rate):
    """Word i is said from i / 2 seconds, with a pause before each tenth."""
    misheard = ["".join(rng.choice(LETTERS) if rng.random() < error_rate else x for x in word) for word in words]
    return [Word(text.upper(), i / 2 + 0.3 * (i % 10 == 0), i / 2 + 0.48, 1.0) for i, text in enumerate(misheard)]


def match(written, heard):
    return Matching(written, [letters(word) for word in written], heard, heard[-1].end if heard else 1.0)


@pytest.mark.parametrize("seed", range(30))
def test_scores_equal_those_of_trying_every_step(seed):
    rng = random.Random(seed)
    common = rng.choices("abcd", k=9)
    ours, theirs = ([*rng.choices("abx", k=rng.randrange(12)), *common, *"y" * rng.randrange(12)] for _ in range(2))

    @functools.cache
    def best(i, j):
        earlier = [
            best(k, m) - min(16, 2 * (i - k + j - m)) for k in range(i + 1) for m in range(j + 1) if k + m < i + j
        ]
        pair = [best(i - 1, j - 1) + (2 if ours[i - 1] == theirs[j - 1] else -2)] if i and j else []
        return max(earlier + pair, default=0)

    assert letter_alignment._score_prefixes(np.array(ours), np.array(theirs))[-1, -1] == best(len(ours), len(theirs))
    partners = [partner for partner in align_letters("".join(ours), "".join(theirs)).tolist() if partner >= 0]
    assert partners == sorted(set(partners))


@pytest.mark.parametrize("error_rate", [0, 0.1, 0.25])
@pytest.mark.parametrize("seed", range(3))
def test_missing_and_extra_passages_are_found_and_all_else_is_timed(seed, error_rate):
    rng = random.Random(seed)
    spoken = prose(rng, 1500)
    # The transcript lacks the beginning and 300 words, and soon after that has 300 that nobody says.
    origins = [*range(20, 500), *range(800, 900), *[None] * 300, *range(900, 1500)]
    written = [f"{spoken[at].title()}," if at is not None else prose(rng, 1)[0] for at in origins]
    matching = match(written, hear(rng, spoken, error_rate))
    agreed = [word for passage in matching.passages if passage.agrees for word in passage.words]
    right = [word for word in agreed if origins[word] and abs(matching.word_times(word)[0] - origins[word] / 2) < 0.5]
    assert len(right) > 0.98 * 1180 and len(agreed) - len(right) < 12
    assert [word for passage in matching.passages for word in passage.words] == list(range(len(written)))


def test_a_text_that_repeats_itself_is_cut_in_pauses():
    rng = random.Random(0)
    spoken = prose(rng, 70) * 30
    matching = match(spoken, hear(rng, spoken, 0.05))
    [passage] = matching.passages
    stretches = list(matching.split(passage, max_seconds=14, margin=0.5))
    times = [matching.times(stretch, margin=0.5) for stretch in stretches]
    assert all(stretch.words.start % 10 == 0 for stretch in stretches)
    assert all(4 < end - start <= 14 for start, end in times)
    assert all(earlier[1] == pytest.approx(later[0]) for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize("written, said", [("", ""), ("a few words", ""), ("", "a few words"), ("— …", "♪")])
def test_nothing_agrees_with_nothing(written, said):
    matching = match(written.split(), hear(random.Random(0), said.split(), 0))
    assert not any(passage.agrees for passage in matching.passages)
    assert all(0 <= start <= end <= 2 for start, end in (matching.times(each, 0.5) for each in matching.passages))
