"""Transducers, attention models and neural LMs."""

import json
import math
import re

import pytest
import torch

from runtime.data.datasets import GeneratedDataset, open_dataset
from runtime.data.loader import load_batch
from runtime.errors import DataError
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.search_output import read_best
from runtime.formats.transcripts import read_transcripts
from runtime.models import build_decoder
from runtime.models.building import build_model
from runtime.search.labels import with_start
from runtime.search.recognizer import Recognizer
from runtime.specs import (
    Attention,
    BeamSearch,
    Ctc,
    LstmDecoder,
    NeuralLm,
    Ngram,
    Ref,
    SpecError,
    StatelessDecoder,
    TrainedModel,
    Transducer,
    TransformerDecoder,
)
from runtime.specs.configs.recognition import PerplexityConfig
from runtime.tasks import run_task
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import Tokenizer
from runtime.training.scores import compute_losses
from tests.support import ROOT
from tests.test_runtime.test_search.support import recognize, run, write_ngram
from tests.tiny import BLSTM, CONFORMER, FEATURES, RATE, WORDS, train_config

TRANSFORMER = TransformerDecoder(layers=1, dim=16, heads=2)
LSTM = LstmDecoder(layers=1, dim=16)
STATELESS = StatelessDecoder(dim=16, context=3)
TOKENIZER = Tokenizer.from_labels(WORDS)
SHARED = {"features": FEATURES, "intermediate_ctc": {1: 0.2}}


@pytest.mark.parametrize("spec", [STATELESS, LSTM.replace(layers=2), TRANSFORMER.replace(layers=2)])
@torch.no_grad()
def test_stepping_equals_the_whole_sequence(spec):
    torch.manual_seed(0)
    decoder, inputs = build_decoder(spec, 5).eval(), with_start(torch.randint(4, (3, 20)), 5)
    whole, state = decoder(inputs), decoder.initial_state(3)
    for position in range(inputs.shape[1]):
        output, state = decoder.step(inputs[:, position], state)
        torch.testing.assert_close(output, whole[:, position])


@pytest.mark.parametrize("encoder", [BLSTM.replace(layers=2), CONFORMER.replace(layers=2)])
@pytest.mark.parametrize(
    ("family", "options", "names"),
    [
        (Ctc, {}, ["ctc", "ctc_1"]),
        (Transducer, {"joint_dim": 8, "predictor": LSTM}, ["transducer", "ctc", "ctc_1"]),
        (Transducer, {"joint_dim": 8, "monotonic": True, "ctc_scale": 0}, ["transducer", "ctc_1"]),
        (Transducer, {"joint_dim": 8, "prune": 2}, ["transducer", "simple", "ctc", "ctc_1"]),
        (Attention, {"decoder": TRANSFORMER}, ["ce", "ctc", "ctc_1"]),
    ],
)
def test_losses_reach_every_parameter_and_do_not_depend_on_the_batch(encoder, family, options, names):
    torch.manual_seed(0)
    model = build_model(family(encoder=encoder, **SHARED, **options), TOKENIZER).eval()
    data = GeneratedDataset(3, len(WORDS), RATE)
    losses, alone = model.losses(load_batch(data, [0, 1, 2])), model.losses(load_batch(data, [2]))
    assert list(losses) == names
    for name in names:
        torch.testing.assert_close(losses[name].total[2:], alone[name].total)
    sum(loss.total.sum() for loss in losses.values()).backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


def test_the_pruned_loss_gains_its_weight_over_the_warm_up():
    spec = Transducer(encoder=BLSTM, features=FEATURES, joint_dim=8, prune=2, prune_warmup_steps=10, simple_scale=0.2)
    model, batch = build_model(spec, TOKENIZER), load_batch(GeneratedDataset(1, len(WORDS), RATE), [0])
    for batch.step, expected in [(0, 0.1), (5, 0.55), (10, 1), (99, 1), (None, 1)]:
        losses = model.losses(batch)
        assert (losses["transducer"].scale, losses["simple"].scale) == pytest.approx((expected, 0.2))
    with pytest.raises(SpecError, match="prune must be at least 2"):
        spec.replace(prune=1)


def test_label_smoothing_applies_in_training_only():
    spec = Attention(encoder=BLSTM.replace(dropout=0), decoder=TRANSFORMER.replace(dropout=0), features=FEATURES)
    model, batch = build_model(spec, TOKENIZER), load_batch(GeneratedDataset(1, len(WORDS), RATE), [0])
    log_probs = model.logits(
        with_start(batch.targets, model.num_classes), model.attend_to(*model.encode(batch.audio, batch.audio_lengths))
    )[0].log_softmax(1)
    plain = -log_probs[range(5), [*batch.targets[0].tolist(), 3]].sum()
    torch.testing.assert_close(model.eval().losses(batch)["ce"].total[0], plain)
    torch.testing.assert_close(model.train().losses(batch)["ce"].total[0], 0.9 * plain - 0.1 * log_probs.mean(1).sum())


def test_intermediate_ctc_needs_an_inner_layer():
    with pytest.raises(SpecError, match="before the last layer"):
        Ctc(encoder=BLSTM, intermediate_ctc={1: 0.3})


@pytest.mark.parametrize(
    "model_def",
    [
        Transducer(encoder=CONFORMER, features=FEATURES, joint_dim=16, predictor=STATELESS),
        Attention(encoder=CONFORMER, features=FEATURES, decoder=TRANSFORMER),
    ],
)
def test_a_family_decodes_what_it_was_taught(model_def, tones):
    torch.manual_seed(0)
    model = build_model(model_def, TOKENIZER).eval()  # without dropout, six utterances are soon known by heart
    batch = load_batch(open_dataset(tones.dev, model.sample_rate, TOKENIZER), range(6))
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(300):
        losses = compute_losses(model, batch)
        if losses.objective < 1.5 and next(iter(losses.totals.values())) < 0.6:  # each transcript has over a half
            break
        optimizer.zero_grad()
        losses.objective.backward()
        optimizer.step()
    lists = Recognizer(model, TOKENIZER, BeamSearch(size=4))(batch.audio, batch.audio_lengths)
    assert [next(iter(found)) for found in lists] == list(read_transcripts(tones.dev).values())


def test_the_example_of_a_module_of_ones_own_trains_and_decodes(tones, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-model.md").read_text(), re.DOTALL)
    (tmp_path / "my_net.py").write_text(next(block for block in blocks if "class Net" in block))
    monkeypatch.syspath_prepend(tmp_path)
    model_def = Ref("my_net:Net", version=1, dim=16)
    run_task(train_config(tones, tmp_path, model_def=model_def, num_epochs=15))
    model = TrainedModel(model_def=model_def, vocabulary=tones.vocabulary, checkpoint=tmp_path / "epoch.015.pt")
    recognize(model, tones.train, BeamSearch(size=4), tmp_path)
    right = read_best(tmp_path / "best.py").items() & read_transcripts(tones.train).items()
    assert len(right) >= 18  # of 24


def perplexity(lm, text):
    run(PerplexityConfig(lm=lm, text=text, output_file=text.with_suffix(".json")))
    return json.loads(text.with_suffix(".json").read_text())


@pytest.mark.parametrize("decoder", [LSTM, TRANSFORMER])
def test_an_lm_learns_a_text_and_its_perplexity_is_that_of_its_dev_loss(decoder, tones, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("low mid high mid\nhigh high low\n" * 40)
    model_def, rates = NeuralLm(decoder=decoder, tie_embeddings=True), tmp_path / "learning_rates"
    data = {"train": text, "dev": text, "batching": "random", "batch_size": 40}
    run_task(train_config(tones, tmp_path, model_def=model_def, num_epochs=5, learning_rate_file=rates, **data))
    lm = TrainedModel(model_def=model_def, vocabulary=tones.vocabulary, checkpoint=tmp_path / "epoch.005.pt")
    stats = perplexity(lm, text)
    assert stats["label_perplexity"] == pytest.approx(math.exp(read_learning_rates(rates)[5].error["dev_loss_ce"]))
    assert 2 ** (2 / 9) < stats["word_perplexity"] < 3  # one coin toss in each sentence; guessing gives 4

    text.write_text("low unheard\n")
    with pytest.raises(DataError, match="lacks 'unheard'"):
        perplexity(lm, text)


def test_the_perplexity_of_an_ngram_charges_unknown_words_as_kenlm_does(tmp_path):
    file, text = write_ngram(tmp_path / "lm.arpa", "a b", "b a a"), tmp_path / "text.txt"
    text.write_text("a unheard b\n\n")
    log_prob = NgramModel.load(file).score(["a", "unheard", "b"])
    assert perplexity(Ngram(file=file), text)["word_perplexity"] == pytest.approx(math.exp(-log_prob / 4))
