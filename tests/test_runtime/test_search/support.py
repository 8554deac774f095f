"""Slow and obvious references for the searches, tiny models, and short ways to run the tasks."""

import itertools
import math

import numpy as np
import pytest
import torch

from runtime.formats.arpa import write_arpa
from runtime.formats.search_output import read_nbest
from runtime.models.building import build_model
from runtime.search.hypothesis import Pruning
from runtime.specs import TrainedModel
from runtime.specs.configs.recognition import RescoreConfig, SearchConfig
from runtime.tasks import run_task
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import load_tokenizer

NO_PRUNING = Pruning(size=400, threshold=math.inf, candidates=100)
CPU = torch.device("cpu")


def sentences(labels, max_length):
    """Every label sequence up to a length."""
    return [sequence for n in range(max_length + 1) for sequence in itertools.product(range(labels), repeat=n)]


def random_log_probs(seed, *shape, spread=2.0):
    return (spread * torch.randn(*shape, generator=torch.Generator().manual_seed(seed))).log_softmax(-1)


def ctc_by_enumeration(log_probs):
    """The log probability of each label sequence, as a sum over all paths through [T, V+1]."""
    frames, classes = log_probs.shape
    values, totals = log_probs.tolist(), {}
    for path in itertools.product(range(classes), repeat=frames):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != classes - 1)
        score = sum(values[frame][label] for frame, label in enumerate(path))
        totals[labels] = np.logaddexp(totals.get(labels, -math.inf), score)
    return totals


def ngram_of(*lines, order=3):
    return NgramModel(estimate([line.split() for line in lines], order))


def assert_same_hypotheses(found, expected, tolerance=1e-4):
    assert [hypothesis.labels for hypothesis in found] == [hypothesis.labels for hypothesis in expected]
    for one, other in zip(found, expected, strict=True):
        assert one.scores == pytest.approx(other.scores, abs=tolerance)


def untrained(model_def, vocabulary, folder, seed=0):
    """A model with random weights, large enough for its outputs to depend on its inputs."""
    torch.manual_seed(seed)
    weights = build_model(model_def, load_tokenizer(vocabulary)).state_dict()
    checkpoint = folder / f"{type(model_def).__name__}-{seed}.pt"
    torch.save({"model": {name: 2 * tensor for name, tensor in weights.items()}}, checkpoint)
    return TrainedModel(model_def=model_def, vocabulary=vocabulary, checkpoint=checkpoint)


def search_config(model, corpus, search, folder, **keys):
    return SearchConfig(
        model_def=model.model_def,
        vocabulary=model.vocabulary,
        load=model.checkpoint,
        corpus=corpus,
        search=search,
        output_best=folder / "best.py",
        output_nbest=folder / "nbest.py",
        output_scores=folder,
        output_stats=folder / "stats.json",
        **keys,
    )


def run(config):
    with torch.no_grad():  # restores what the task switches off
        run_task(config)


def recognize(model, corpus, search, folder, **keys):
    """The N-best lists of each named score."""
    run(search_config(model, corpus, search, folder, **keys))
    return {name: read_nbest(folder / f"{name}.py.gz") for name in search.score_names()}


def rescore(nbest, scorer, corpus=None):
    output = nbest.with_name("rescored.py")
    run(RescoreConfig(nbest=nbest, scorer=scorer, corpus=corpus, output_file=output))
    return read_nbest(output)


def assert_same_lists(found, expected):
    assert list(found) == list(expected)
    for tag in found:
        assert [words for _, words in found[tag]] == [words for _, words in expected[tag]]
        assert [score for score, _ in found[tag]] == pytest.approx([score for score, _ in expected[tag]], abs=1e-4)


def write_ngram(file, *lines):
    write_arpa(file, estimate([line.split() for line in lines], 3))
    return file
