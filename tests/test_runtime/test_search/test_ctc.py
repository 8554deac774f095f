import math

import numpy as np
import pytest
import torch

from runtime.search.beam import BeamSettings
from runtime.search.ctc_prefix import CtcPrefixSearch
from runtime.search.frame_scorers import CtcFrames
from runtime.search.greedy import greedy_ctc
from runtime.search.hypothesis import Hypothesis, Pruning, best_first
from runtime.search.label_ngram import over_labels, over_words
from runtime.search.label_scorers import TableScorer
from runtime.search.ngram_scorer import NgramScorer
from runtime.search.time_sync import time_sync_search
from runtime.text.tokenizer import Tokenizer
from tests.test_runtime.test_search.support import (
    CPU,
    NO_PRUNING,
    assert_same_hypotheses,
    ctc_by_enumeration,
    ngram_of,
    random_log_probs,
)

SCALES = {"am": 0.8, "lm": 0.7, "prior": -0.4, "length": 0.3}
PLAIN = {"am": 1.0, "length": 0.0}
PRIOR = np.log([0.5, 0.3, 0.2])
LETTERS = Tokenizer.from_labels(["a", "b", " "], unit="char")
WORD_LM = ngram_of("a ab ba", "ab ab a", "bab a", "ba")
PENALTY = 1.5


def word_lm_score(labels):
    words = LETTERS.decode(labels).split()
    return WORD_LM.score(words) - PENALTY * sum(len(word) for word in words if word not in WORD_LM)


def by_enumeration(log_probs, lm_score):
    hypotheses = [
        Hypothesis(labels, {"am": am, "lm": lm_score(labels), "prior": PRIOR[[*labels]].sum(), "length": len(labels)})
        for labels, am in ctc_by_enumeration(log_probs).items()
    ]
    return best_first(hypotheses, SCALES)


@pytest.mark.parametrize("frames", [0, 1, 2, 5])
def test_wide_beam_equals_enumeration_with_an_lm_over_labels(frames):
    lm, names = ngram_of("x y y", "y x", "x x y x"), ["x", "y", "unseen"]
    log_probs = random_log_probs(frames, frames, 4)
    found = CtcPrefixSearch(3, NO_PRUNING, SCALES, over_labels(lm, names), PRIOR)(log_probs.numpy())
    assert_same_hypotheses(found, by_enumeration(log_probs, lambda labels: lm.score(names[i] for i in labels)))


@pytest.mark.parametrize("frames", [1, 4, 6])
def test_wide_beam_equals_enumeration_with_an_lm_over_words(frames):
    log_probs = random_log_probs(frames, frames, 4)
    lm = over_words(WORD_LM, LETTERS.spellings, PENALTY)
    found = CtcPrefixSearch(3, NO_PRUNING._replace(size=1000), SCALES, lm, PRIOR)(log_probs.numpy())
    assert_same_hypotheses(found, by_enumeration(log_probs, word_lm_score))


@pytest.mark.parametrize("pieces", [[" gr", "ö", "ße"], [" g", "r\udcc3", "\udcb6ße"], ["gr", "öß", "e "]])
def test_a_word_is_known_however_it_is_cut_into_labels(pieces):
    lm = ngram_of("größe", "grün größe")
    log_probs = np.where(np.eye(3, 4), 0.0, -math.inf)
    (found,) = CtcPrefixSearch(3, NO_PRUNING, SCALES, over_words(lm, pieces, PENALTY))(log_probs)
    assert found.scores["lm"] == pytest.approx(lm.score(["größe"]), abs=1e-5)


def test_a_narrow_beam_holds_no_prefix_twice_and_invents_no_probability():
    for seed in range(30):
        log_probs = random_log_probs(seed, 40, 3, spread=1.0)
        found = CtcPrefixSearch(2, Pruning(4, 30.0, 32), PLAIN)(log_probs.numpy())
        assert len({hypothesis.labels for hypothesis in found}) == 4
        for labels, scores in found:
            loss = torch.nn.functional.ctc_loss(log_probs, torch.tensor(labels), [40], [len(labels)], 2, "sum")
            assert scores["am"] <= 1e-4 - loss


@pytest.mark.parametrize("pruning", [Pruning(1, 30.0, 32), Pruning(5, 30.0, 2), Pruning(16, 4.0, 32)])
def test_compiled_search_prunes_exactly_as_the_general_one_does(pruning):
    log_probs, lengths = random_log_probs(1, 6, 30, 4), torch.tensor([30, 30, 30, 30, 17, 1])
    lm = over_words(WORD_LM, LETTERS.spellings, PENALTY)
    scorers = {"lm": NgramScorer(lm, 3, CPU), "prior": TableScorer(PRIOR, CPU), "length": TableScorer(np.ones(3), CPU)}
    general = time_sync_search(CtcFrames(log_probs, lengths), BeamSettings(scorers, SCALES, pruning, lengths))
    for frames, length, expected in zip(log_probs.numpy(), lengths, general, strict=True):
        assert_same_hypotheses(CtcPrefixSearch(3, pruning, SCALES, lm, PRIOR)(frames[:length]), expected)


def test_compiled_search_finds_labels_anywhere_in_a_large_vocabulary():
    log_probs, lengths, pruning = random_log_probs(2, 1, 20, 300), torch.tensor([20]), Pruning(16, 30.0, 8)
    scorers = {"length": TableScorer(np.ones(299), CPU)}
    (expected,) = time_sync_search(CtcFrames(log_probs, lengths), BeamSettings(scorers, PLAIN, pruning, lengths))
    assert_same_hypotheses(CtcPrefixSearch(299, pruning, PLAIN)(log_probs[0].numpy()), expected)


def test_beam_search_sums_the_alignments_that_greedy_decoding_overlooks():
    log_probs = torch.tensor([[0.4, 0.6], [0.4, 0.6]]).log()
    assert greedy_ctc(log_probs[None], torch.tensor([2]))[0].labels == ()
    best = CtcPrefixSearch(1, NO_PRUNING, PLAIN)(log_probs.numpy())[0]
    assert best.labels == (0,)
    assert best.scores["am"] == pytest.approx(math.log(0.64))


def test_greedy_merges_repeats_drops_blanks_and_ignores_padding():
    paths = torch.tensor([[0, 0, 2, 0, 1, 1], [2, 1, 0, 0, 0, 1]])
    log_probs = torch.where(torch.nn.functional.one_hot(paths, 3).bool(), 0.8, 0.1).log()
    first, second = greedy_ctc(log_probs, torch.tensor([6, 2]))
    assert (first.labels, second.labels) == ((0, 0, 1), (1,))
    assert second.scores == pytest.approx({"am": 2 * math.log(0.8), "length": 1})
