"""The lattices of the beam searches."""

import math
import random

import numpy as np
import pytest
import torch

from runtime.formats.priors import write_prior
from runtime.lattices.paths import best_path, nbest
from runtime.models.base import Model
from runtime.search.decoding import CtcDecoding, TransducerDecoding
from runtime.search.recognizer import Recognizer
from runtime.search.scorer_loading import load_text_scorer
from runtime.specs import BeamSearch, LstmDecoder, NeuralLm, Ngram
from runtime.text.tokenizer import Tokenizer
from tests.test_runtime.test_lattices.support import sentences
from tests.test_runtime.test_search.conftest import letters  # noqa: F401
from tests.test_runtime.test_search.support import CPU, ctc_by_enumeration, random_log_probs, untrained, write_ngram
from tests.test_runtime.test_search.test_compiled_transducer import LENGTHS, InTorch, frames_for, transducer

SPELLINGS = {
    "letters": [" ", "a", "b"],
    "words": [" a ", " b ", " ab "],
    "pieces that begin a word": [" a", " b", "b"],
    "pieces that end a word": ["a ", "b ", "a"],
}


class GivenOutputs(Model):
    """A CTC model whose frames are its outputs."""

    sample_rate, frame_seconds = 8000, 0.04

    def __init__(self, compiled=True):
        super().__init__()
        self.compiled = compiled

    def encode(self, audio, lengths):
        return audio, lengths

    def ctc_log_probs(self, encoded):
        return encoded

    def decoding(self):
        decoding = CtcDecoding(self)
        if not self.compiled:
            decoding.frame_log_probs = None
        return decoding


def spelling(spellings):
    tokenizer = Tokenizer.from_labels([f"label{index}" for index in range(len(spellings))], unit="char")
    tokenizer.spellings = spellings
    return tokenizer


def random_search(seed, folder):
    draw = random.Random(seed)
    write_prior(folder / "prior.txt", np.log([0.1, 0.2, 0.1, 0.6]))
    lm = Ngram(file=write_ngram(folder / "lm.arpa", "a ab", "ab b a", "b b a"))
    return BeamSearch(
        size=draw.choice([1, 4, 12]),
        lm=draw.choice([None, lm]),
        prior=draw.choice([None, folder / "prior.txt"]),
        scales={"am": draw.choice([1, 2]), "length": draw.choice([0, 0.5])},
        lattice_context=draw.choice([1, 1, 2]),
    )


def checked_lattices(model, tokenizer, search, encoded, lengths=LENGTHS):
    """The best path is the 1-best, every hypothesis that has survived is a path, and time runs forwards."""
    lists, lattices = Recognizer(model, tokenizer, search).search_with_lattices(encoded, lengths)
    for found, lattice in zip(lists, lattices, strict=True):
        drawn = nbest(lattice, 300)
        (words, best), (path_words, scores) = next(iter(found.items())), next(iter(drawn.items()))
        assert scores == pytest.approx(best.scores, abs=1e-4)
        assert path_words == words or found[path_words].scores == pytest.approx(best.scores, abs=1e-4)
        assert len(drawn) == 300 or drawn.keys() >= found.keys()
        assert all(lattice.times[link.start] <= lattice.times[link.end] for link in lattice.links)
        if isinstance(search.lm, Ngram):
            exact = load_text_scorer(search.lm, CPU)(list(drawn))
            assert [each["lm"] for each in drawn.values()] == pytest.approx(exact, abs=1e-4)
    return lattices


def assert_same_sentences(lattices, others):
    for lattice, other in zip(lattices, others, strict=True):
        found, expected = nbest(lattice, 10), nbest(other, 20)
        for words, scores in found.items():
            assert scores == pytest.approx(expected[words], abs=1e-3)


@pytest.mark.parametrize("labels", SPELLINGS)
def test_ctc_gives_the_same_lattices_compiled_and_in_torch(labels, tmp_path):
    tokenizer = spelling(SPELLINGS[labels])
    for seed in range(5):
        search, log_probs = random_search(seed, tmp_path), random_log_probs(seed, len(LENGTHS), max(LENGTHS), 4)
        assert_same_sentences(*(checked_lattices(GivenOutputs(x), tokenizer, search, log_probs) for x in (True, False)))


@pytest.mark.parametrize("monotonic", [False, True])
def test_a_transducer_gives_the_same_lattices_compiled_and_in_torch(monotonic, tmp_path):
    for seed, labels in enumerate(SPELLINGS.values()):
        tokenizer = spelling(labels)
        models = [transducer(tokenizer, *family, seed=seed, monotonic=monotonic) for family in ([], [InTorch])]
        search = random_search(seed, tmp_path).replace(size=8, internal_lm=True, max_labels_per_second=25)
        frames = frames_for(models[0])
        assert_same_sentences(*(checked_lattices(model, tokenizer, search, frames) for model in models))


def test_the_best_path_is_the_1_best_with_networks_that_see_all_history(letters, tmp_path):  # noqa: F811
    tokenizer = Tokenizer.from_labels(["<space>", "a", "b"], unit="char")
    decoder = LstmDecoder(layers=1, dim=8)
    search = BeamSearch(size=6, lm=untrained(NeuralLm(decoder=decoder), letters, tmp_path))
    model = transducer(tokenizer, predictor=decoder)
    checked_lattices(model, tokenizer, search, frames_for(model))
    checked_lattices(GivenOutputs(), tokenizer, search, random_log_probs(0, len(LENGTHS), max(LENGTHS), 4))


def test_without_pruning_or_recombining_the_paths_are_all_sentences_with_their_probabilities():
    tokenizer, log_probs = spelling(SPELLINGS["words"]), random_log_probs(0, 4, 4)
    search = BeamSearch(size=200, threshold=1000, lattice_context=9)
    (lattice,) = checked_lattices(GivenOutputs(), tokenizer, search, log_probs[None], torch.tensor([4]))
    expected = {tokenizer.decode(labels): score for labels, score in ctc_by_enumeration(log_probs).items()}
    assert {words: scores["am"] for words, scores in sentences(lattice).items()} == pytest.approx(expected, abs=1e-4)


def spoken(tokenizer, *frames):
    """Each frame is a dict from a label's spelling to its probability. "_" is the blank."""
    classes = [*tokenizer.spellings, "_"]
    return torch.tensor([[[frame.get(name, 1e-7) for name in classes] for frame in frames]]).log()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_narrow_beam_keeps_every_doubt_with_its_probability_and_its_time(compiled):
    tokenizer = spelling([" ", "a", "b", "c"])
    doubts = [0.6, 0.7, 0.8, 0.9, 0.55]
    frames = []
    for p in doubts:  # 0.4 s each: a pause, "ac" or "bc", a space that may come on either of two frames, and "c"
        frames += [{"_": 1}] * 4 + [{"a": p, "b": 1 - p}, {"c": 1}, {" ": 0.4, "_": 0.6}, {" ": 1}, {"c": 1}, {" ": 1}]
    log_probs = spoken(tokenizer, *frames)
    search = BeamSearch(size=6, threshold=8)
    (lattice,) = checked_lattices(GivenOutputs(compiled), tokenizer, search, log_probs, torch.tensor([len(frames)]))
    found = sentences(lattice)
    assert len(found) == 2 ** len(doubts)
    for words, scores in found.items():
        chosen = [p if word == "ac" else 1 - p for p, word in zip(doubts, words.split()[::2], strict=True)]
        assert math.exp(scores["am"]) == pytest.approx(math.prod(chosen), rel=1e-3)
    times = [(lattice.times[link.start], lattice.times[link.end]) for link in best_path(lattice) if link.word == "ac"]
    assert np.allclose(times, [(0.4 * index + 0.16, 0.4 * index + 0.24) for index in range(len(doubts))])


class ScriptedTransducer(GivenOutputs):
    """A frame is a table [V+1, V+1] of log probabilities, by the last label."""

    num_classes, monotonic = 6, False

    def project_frames(self, encoded):
        return encoded

    def predict(self, inputs):
        return torch.nn.functional.one_hot(inputs, self.num_classes).repeat_interleave(self.num_classes, -1).float()

    def initial_state(self, rows):
        return ()

    def predict_step(self, inputs, state):
        return self.predict(inputs), state

    def joint(self, frames, predictions):
        return (frames * predictions).unflatten(-1, (self.num_classes, -1)).sum(-2)

    def decoding(self):
        return TransducerDecoding(self)


def test_a_transducer_recombines_words_that_reach_a_frame_in_different_steps():
    tokenizer = spelling([" x", " a", "b", " c", " d"])
    frames = []
    for p in (0.6, 0.3, 0.8, 0.45):  # "x" or the longer "ab", then "c d"
        choice = {" x": p, " a": 1 - p}
        for script in (
            {"_": choice, " d": choice, " a": {"b": 1}},
            {" x": {" c": 1}, "b": {" c": 1}},
            {" c": {" d": 1}},
        ):
            frames.append(spoken(tokenizer, *(script.get(last, {"_": 1}) for last in [*tokenizer.spellings, "_"])))
    encoded, search = torch.stack(frames).view(1, len(frames), -1), BeamSearch(size=3, threshold=8)
    (lattice,) = checked_lattices(ScriptedTransducer(), tokenizer, search, encoded, torch.tensor([len(frames)]))
    found = sentences(lattice)
    assert len(found) == 16
    assert math.exp(found["ab c d x c d ab c d x c d"]["am"]) == pytest.approx(0.4 * 0.3 * 0.2 * 0.45, rel=1e-3)
