"""Each algorithm gives what enumerating the paths gives."""

import math
import random

import pytest
from rapidfuzz.distance import Levenshtein

from runtime.formats.lattice import Lattice, Link
from runtime.lattices.oracle import oracle_path
from runtime.lattices.paths import best_path, nbest, pruned, with_scales
from runtime.lattices.posteriors import confident_words, link_posteriors
from tests.test_runtime.test_lattices.support import all_paths, random_lattice, sentences, text, total

LATTICES = [random_lattice(seed) for seed in range(80)]


def test_lists_hold_the_best_path_of_each_sentence():
    for lattice in LATTICES:
        expected = list(sentences(lattice).items())
        assert list(nbest(lattice, 1000).items()) == expected
        assert list(nbest(lattice, 3).items()) == expected[:3]
        assert text(best_path(lattice)) == expected[0][0]


def test_a_list_is_found_among_more_ties_than_could_be_visited():
    links = [Link(node, node + 1, word, (0.1,)) for node in range(200) for word in ("a", "b", "a", "")]
    assert len(nbest(Lattice.trimmed([0.0] * 201, links, {"am": 1.0}, 0, 200), 20)) == 20


def test_an_impossible_link_loses_under_any_scale_but_zero():
    links = [Link(0, 1, "a", (0.0, -math.inf)), Link(0, 1, "b", (-1.0, -1.0))]
    lattice = Lattice.trimmed([0.0, 1.0], links, {"am": 1.0, "lm": 1.0}, 0, 1)
    assert [text(best_path(with_scales(lattice, {"lm": scale}))) for scale in (1, -1, 0)] == ["b", "b", "a"]


@pytest.mark.parametrize("threshold", [0.0, 1.5])
def test_pruning_keeps_the_links_of_the_paths_within_the_threshold(threshold):
    for lattice in LATTICES:
        paths = all_paths(lattice)
        floor = max(total(lattice, path) for path in paths) - threshold
        expected = {link[2:] for path in paths if total(lattice, path) >= floor for link in path}
        assert {link[2:] for link in pruned(lattice, threshold).links} == expected


def test_the_oracle_is_the_nearest_path():
    draw = random.Random(0)
    for lattice in LATTICES:
        reference = draw.choices(["a", "b", "ab", "c"], k=draw.randint(0, 6))
        paths = all_paths(lattice)
        errors, path = oracle_path(lattice, reference)
        assert errors == min(Levenshtein.distance(text(each).split(), reference) for each in paths)
        assert path in paths and Levenshtein.distance(text(path).split(), reference) == errors


def test_posteriors_are_the_shares_of_the_paths():
    for lattice in LATTICES:
        shares = [(path, math.exp(0.5 * total(lattice, path))) for path in all_paths(lattice)]
        whole = sum(share for _, share in shares)
        expected = [sum(share for path, share in shares if link in path) / whole for link in lattice.links]
        assert link_posteriors(lattice, sharpness=0.5) == pytest.approx(expected)
        scaled_up = with_scales(lattice, {name: 12 * scale for name, scale in lattice.scales.items()})
        assert link_posteriors(scaled_up, sharpness=0.5) == pytest.approx(expected)


def test_a_confidence_is_the_probability_of_the_word_at_its_likeliest_moment():
    for seed in range(40):
        lattice = random_lattice(seed, words=("a", "b", ""))
        shares = [(path, math.exp(total(lattice, path))) for path in all_paths(lattice)]
        best = [link for link in max(shares, key=lambda each: each[1])[0] if link.word]
        for word, link in zip(confident_words(lattice), best, strict=True):
            at_moments = [
                sum(share for path, share in shares for x in path if x.word == link.word and x.start <= node < x.end)
                for node in range(link.start, link.end)
            ]
            confidence = max(at_moments) / sum(share for _, share in shares)
            assert word == (link.word, link.start / 4, link.end / 4, pytest.approx(confidence))
