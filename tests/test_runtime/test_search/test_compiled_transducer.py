"""The compiled transducer searches give the results of the torch searches."""

import random
from unittest import mock

import numpy as np
import pytest
import torch

from runtime.formats.priors import write_prior
from runtime.models import families
from runtime.search.decoding import TransducerDecoding
from runtime.search.recognizer import Recognizer
from runtime.specs import BeamSearch, Greedy, LstmDecoder, Ngram, StatelessDecoder, Transducer, Vocabulary
from runtime.text.tokenizer import load_tokenizer
from tests.test_runtime.test_search.support import assert_same_hypotheses, write_ngram
from tests.tiny import BLSTM, FEATURES

LENGTHS = torch.tensor([23, 1, 9])


class InTorch(families.Transducer):
    def decoding(self):
        return TransducerDecoding(self, self.frame_projection.bias)


def transducer(tokenizer, family=families.Transducer, seed=0, blank_bias=1.0, **options):
    torch.manual_seed(seed)
    model = family(Transducer(encoder=BLSTM, features=FEATURES, **{"joint_dim": 37, **options}), tokenizer)
    model.eval().requires_grad_(False)
    model.joint_output.weight *= 6
    model.joint_output.bias[-1] += blank_bias
    return model


def frames_for(model):
    return 3 * torch.randn(len(LENGTHS), max(LENGTHS), model.encoder.output_dim)


def search_without_torch(model, tokenizer, search, encoded):
    recognizer = Recognizer(model, tokenizer, search)
    with mock.patch.object(TransducerDecoding, "_frame_scorer", side_effect=AssertionError("the torch search ran")):
        return recognizer.search(encoded, LENGTHS)


def assert_same_results(found, expected, context=None):
    """Given a `context`, labels are compared as the n-grams that the predictor sees. A standard transducer may emit
    those in several orders within one frame, and these hypotheses tie exactly."""

    def comparable(hypothesis):
        labels = (-1,) * (context or 0) + hypothesis.labels
        if context:
            labels = sorted(labels[start : start + context + 1] for start in range(len(hypothesis.labels)))
        return hypothesis._replace(labels=labels)

    for lists in zip(found, expected, strict=True):
        assert_same_hypotheses(*([comparable(x) for x in each.values()] for each in lists), tolerance=1e-3)


def random_search(draw, vocabulary, labels, folder):
    limit = draw.choice([10, 50])
    if draw.random() < 0.2:
        return Greedy(max_labels_per_second=limit)
    joiner = " " if vocabulary.unit == "word" else ""
    words = [joiner.join(draw.choices([x for x in labels if x.isalnum()], k=draw.randint(1, 3))) for _ in range(20)]
    lm = Ngram(file=write_ngram(folder / "lm.arpa", *(" ".join(draw.choices(words, k=5)) for _ in range(30))))
    write_prior(folder / "prior.txt", np.log([draw.uniform(0.01, 0.3) for _ in range(len(labels) + 1)]))
    search = BeamSearch(
        size=draw.choice([1, 2, 5, 12]),
        threshold=draw.choice([3.0, 30.0]),
        candidates=draw.choice([1, 3, 32]),
        lm=draw.choice([None, lm]),
        prior=draw.choice([None, folder / "prior.txt"]),
        internal_lm=draw.random() < 0.5,
        max_labels_per_second=limit,
    )
    ranges = {"am": (0.5, 2), "lm": (0, 1), "prior": (-0.5, 0.2), "ilm": (-0.5, 0.2), "length": (-1, 2)}
    return search.replace(scales={name: draw.uniform(*ranges[name]) for name in search.score_names()})


@pytest.mark.parametrize("monotonic", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_random_searches_equal_the_torch_search(monotonic, seed, letters, tmp_path):
    draw = random.Random(seed)
    (tmp_path / "words.txt").write_text("\n".join(f"w{n}" for n in range(draw.choice([2, 15, 100]))))
    vocabulary = draw.choice([letters, Vocabulary(file=tmp_path / "words.txt", unit="word")])
    tokenizer = load_tokenizer(vocabulary)
    predictor = StatelessDecoder(dim=draw.choice([9, 48]), context=draw.randint(1, 3))
    options = {"seed": seed, "blank_bias": draw.uniform(0, 6), "predictor": predictor, "monotonic": monotonic}
    model, in_torch = transducer(tokenizer, **options), transducer(tokenizer, InTorch, **options)
    search, encoded = random_search(draw, vocabulary, tokenizer.labels, tmp_path), frames_for(model)

    found = search_without_torch(model, tokenizer, search, encoded)

    expected = Recognizer(in_torch, tokenizer, search).search(encoded, LENGTHS)
    assert_same_results(found, expected, None if monotonic else predictor.context)


def test_threads_change_nothing(letters):
    tokenizer = load_tokenizer(letters)
    model, threads = transducer(tokenizer), torch.get_num_threads()
    encoded, results = frames_for(model), []
    try:
        for count in 1, 3:
            torch.set_num_threads(count)
            results.append(search_without_torch(model, tokenizer, BeamSearch(size=4), encoded))
    finally:
        torch.set_num_threads(threads)
    assert_same_results(*results)


class TanhJoint(families.Transducer):
    def joint(self, frames, predictions):
        return self.joint_output((frames + predictions).tanh())


class Doubled(torch.nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.mark.parametrize("change", ["joint", "layer", "hook", "predictor"])
def test_a_model_that_computes_something_else_is_searched_in_torch(change, letters):
    tokenizer = load_tokenizer(letters)
    options = {"predictor": LstmDecoder(layers=1, dim=8)} if change == "predictor" else {}
    model = transducer(tokenizer, TanhJoint if change == "joint" else families.Transducer, **options)
    if change == "layer":
        model.joint_output = Doubled(37, model.num_classes)
    if change == "hook":
        model.label_projection.register_forward_hook(lambda _module, _inputs, output: -output)
    with pytest.raises(AssertionError, match="the torch search ran"):
        search_without_torch(model, tokenizer, Greedy(), frames_for(model))
