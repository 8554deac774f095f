"""Modules that users wrote for 0.1.0, which called them directly, and knew none of the names that have come since."""

import pytest
import torch
from torch import nn

from runtime.models.building import build_model
from runtime.search import CtcDecoding
from runtime.specs import Ref
from runtime.text.tokenizer import Tokenizer

TOKENIZER = Tokenizer.from_labels(["a", "b"])


class Net(nn.Module):
    sample_rate, frame_seconds = 8000, 0.01
    class_names = ("a.0", "b.0", "silence")

    def __init__(self, tokenizer="letters", **sizes):
        super().__init__()
        self.tokenizer, self.decoding = tokenizer, nn.Linear(80, sizes["num_classes"])
        self.window = torch.ones(80)

    def to(self, *arguments):
        self.window = self.window.to(*arguments)
        return super().to(*arguments)

    def encode(self, audio, lengths):
        return audio.unfold(1, 80, 80) * self.window, lengths // 80

    def ctc_log_probs(self, encoded):
        return self.decoding(encoded).log_softmax(-1)

    def losses(self, batch):
        raise NotImplementedError


class Asking(Net):
    def __init__(self, tokenizer=None):
        super().__init__(tokenizer, num_classes=len(tokenizer) + 1)


def built(name="Net", **options):
    return build_model(Ref(f"{__name__}:{name}", version=1, **options), TOKENIZER)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [("Net", {}, "letters"), ("Net", {"tokenizer": "words"}, "words"), ("Asking", {}, TOKENIZER)],
)
def test_an_argument_named_tokenizer_keeps_a_value_that_it_has(name, options, expected):
    module = built(name, **options).unwrapped()
    assert (module.tokenizer, module.decoding.out_features) == (expected, 3)


def test_a_layer_named_decoding_is_no_way_to_search():
    assert isinstance(built().decoding(), CtcDecoding)


def test_an_export_notes_the_class_names():
    assert built().export().metadata == {"labels": Net.class_names}


def test_its_own_way_of_moving_is_used():
    module = built().to(torch.device("meta")).unwrapped()
    assert module.window.is_meta and module.decoding.weight.is_meta
