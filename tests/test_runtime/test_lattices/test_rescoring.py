"""Rescoring a tiny lattice equals rescoring all its paths."""

import math

import pytest
import torch

from runtime.lattices.paths import nbest
from runtime.lattices.rescoring import rescored
from runtime.models.building import load_model
from runtime.search.scorer_loading import load_text_scorer, load_word_lm, neural_lm_scorer
from runtime.specs import LstmDecoder, NeuralLm, Ngram, Ref, TransformerDecoder
from tests.test_runtime.test_lattices.support import all_paths, named, random_lattice, sentences, text
from tests.test_runtime.test_search.conftest import letters  # noqa: F401
from tests.test_runtime.test_search.support import CPU, untrained, write_ngram


def own_scorer(device):
    return lambda batch: [math.sin(len(words)) - words.count("a b") for words in batch]


@pytest.fixture(params=["words", "labels", "lstm", "transformer", "own"])
def scorers(request, letters, tmp_path):  # noqa: F811
    """The same LM word by word, and for whole sentences."""
    decoders = {"lstm": LstmDecoder(layers=1, dim=8), "transformer": TransformerDecoder(layers=1, dim=8, heads=2)}
    with torch.no_grad():
        if request.param in decoders:
            spec = untrained(NeuralLm(decoder=decoders[request.param]), letters, tmp_path)
            whole = neural_lm_scorer(*load_model(spec.model_def, spec.vocabulary, spec.checkpoint, CPU), CPU)
        else:
            spec = {
                "words": Ngram(file=write_ngram(tmp_path / "words.arpa", "a b a a", "b b a", "a")),
                "labels": Ngram(file=write_ngram(tmp_path / "labels.arpa", "a b <space> a", "b a"), vocabulary=letters),
                "own": Ref(f"{__name__}:own_scorer", version=1),
            }[request.param]
            whole = load_text_scorer(spec, CPU)
        yield load_word_lm(spec, CPU), whole


def summary(lattice, name, scorer=None):
    paths = all_paths(lattice)
    scores = scorer([text(path) for path in paths]) if scorer else [named(lattice, path)[name] for path in paths]
    return sorted((text(path), round(named(lattice, path)["am"], 6), x) for path, x in zip(paths, scores, strict=True))


def test_every_path_gets_its_exact_score(scorers):
    by_words, whole = scorers
    for seed in range(10):
        lattice, name = random_lattice(seed, ("a", "b", "ab", "", "b a", "c"), 5), ["lm", "new"][seed % 2]
        result = rescored(lattice, name, 0.4, by_words)
        assert result.scales == lattice.scales | {name: 0.4}
        found, expected = summary(result, name), summary(lattice, name, whole)
        assert [each[:2] for each in found] == [each[:2] for each in expected]
        assert [each[2] for each in found] == pytest.approx([each[2] for each in expected], abs=1e-4)


def test_with_few_histories_all_sentences_stay_and_the_best_is_scored_exactly(scorers):
    by_words, whole = scorers
    for seed in range(8):
        lattice = random_lattice(seed)
        result = rescored(lattice, "new", 0.4, by_words, histories=2)
        assert sentences(result).keys() == sentences(lattice).keys()
        assert sum(link.start < result.end - 1 for link in result.links) <= 4 * len(lattice.links)
        ((words, scores),) = nbest(result, 1).items()
        assert scores["new"] == pytest.approx(whole([words])[0], abs=1e-4)
