"""A user's module as an encoder, as a transducer's predictor and as an LM's decoder."""

import re

import pytest
import torch
from torch import nn

from runtime.data.datasets import GeneratedDataset
from runtime.data.loader import load_batch
from runtime.models.building import build_model
from runtime.specs import BeamSearch, Greedy, NeuralLm, Ref, SpecError, Transducer
from runtime.text.tokenizer import Tokenizer
from tests.support import ROOT
from tests.test_runtime.test_search.support import assert_same_lists, recognize, rescore, untrained
from tests.tiny import FEATURES, MODEL, RATE, WORDS


class Sum(nn.Module):
    """The sum of the embeddings so far."""

    output_dim = 4

    def __init__(self, num_classes):
        super().__init__()
        self.table = nn.Embedding(num_classes, 4)

    def forward(self, inputs):
        return self.table(inputs).cumsum(1)

    def initial_state(self, rows):
        return torch.zeros(rows, 4)

    def step(self, inputs, state):
        total = state + self.table(inputs)
        return total, total


class Nested(Sum):
    def initial_state(self, rows):
        return {"sums": [torch.zeros(rows, 4), None], "view": self.table.weight[0].expand(rows, -1)}

    def step(self, inputs, state):
        total, _ = super().step(inputs, state["sums"][0])
        return total, {**state, "sums": [total, None]}


class Growing(Sum):
    """Takes the zeros that pad a shorter hypothesis for labels."""

    def initial_state(self, rows):
        return torch.zeros(rows, 0, dtype=torch.long)

    def step(self, inputs, state):
        state = torch.cat([state, inputs[:, None]], dim=1)
        return self(state)[:, -1], state


class GrowingWithLengths(Growing):
    def initial_state(self, rows):
        return super().initial_state(rows), torch.zeros(rows, dtype=torch.long)

    def step(self, inputs, state):
        labels, lengths = state
        labels = nn.functional.pad(labels, (0, 1)).scatter(1, lengths[:, None], inputs[:, None])
        return self(labels)[range(len(labels)), lengths], (labels, lengths + 1)


class LayersFirst(Sum):
    def step(self, inputs, state):
        total, _ = super().step(inputs, state.squeeze(0))
        return total, total[None]


class Counting(Sum):
    def step(self, inputs, state):
        return self.table(inputs), 1


class Forgetful(Sum):
    def step(self, inputs, state):
        return self.table(inputs), None


class EveryFourth(nn.Linear):
    stride, output_dim = 4, 6

    def __init__(self, input_dim):
        super().__init__(input_dim, 6)

    def forward(self, features, lengths):
        return super().forward(features[:, ::4]), (lengths + 3) // 4


def own(name):
    return Ref(f"{__name__}:{name}", version=1)


def transducer(predictor):
    return Transducer(encoder=own("EveryFourth"), features=FEATURES, joint_dim=8, predictor=predictor, monotonic=True)


@pytest.fixture
def documented(tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/parts.md").read_text(), re.DOTALL)
    (tmp_path / "my_decoder.py").write_text(next(block for block in blocks if "class Gru" in block))
    monkeypatch.syspath_prepend(tmp_path)
    return Ref("my_decoder:Gru", version=1, dim=8)


@pytest.fixture
def words(letters):
    letters.file.write_text("x\ny")  # a beam of 127 then holds all sentences of up to six labels
    return letters.replace(unit="word")


def test_losses_reach_every_parameter(documented):
    batch = load_batch(GeneratedDataset(2, len(WORDS), RATE), [0, 1])
    for model_def in (transducer(documented), NeuralLm(decoder=documented, tie_embeddings=True)):
        model = build_model(model_def, Tokenizer.from_labels(WORDS))
        sum(loss.total.sum() for loss in model.losses(batch).values()).backward()
        assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("name", [None, "Sum", "Nested", "GrowingWithLengths"])
def test_search_scores_equal_forced_rescoring(name, documented, words, corpus, tmp_path):
    decoder = own(name) if name else documented
    model, lm = untrained(transducer(decoder), words, tmp_path), untrained(NeuralLm(decoder=decoder), words, tmp_path)
    scores = recognize(model, corpus, BeamSearch(size=127, lm=lm, internal_lm=True, threshold=1e9), tmp_path)
    assert_same_lists(rescore(tmp_path / "nbest.py", model, corpus), scores["am"])
    assert_same_lists(rescore(tmp_path / "nbest.py", lm), scores["lm"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Growing", "hypotheses differ in length"),
        ("LayersFirst", r"shape \[1, 7, 4\]"),
        ("Counting", "of the type int"),
        ("Forgetful", "other outputs with step than with forward"),
    ],
)
def test_a_decoder_that_would_give_wrong_scores_is_refused(name, message, words, corpus, tmp_path):
    with pytest.raises(SpecError, match=message):
        recognize(untrained(transducer(own(name)), words, tmp_path), corpus, Greedy(), tmp_path)
    search = BeamSearch(size=2, lm=untrained(NeuralLm(decoder=own(name)), words, tmp_path))
    with pytest.raises(SpecError, match=message):
        recognize(untrained(MODEL, words, tmp_path), corpus, search, tmp_path)


def test_tying_needs_an_embedding():
    with pytest.raises(SpecError, match="Sum needs the attribute embedding"):
        build_model(NeuralLm(decoder=own("Sum"), tie_embeddings=True), Tokenizer.from_labels(WORDS))
