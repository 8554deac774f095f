"""Neural LMs in a graph: trained, measured, and fused with tuned scales into a CTC and a transducer search."""

import json

import numpy as np
import pytest

from jobs import CorpusText
from recipe import asr, corpora, lm
from runtime.formats.search_output import read_nbest
from runtime.specs import AdamW, BeamSearch, Ctc, LstmDecoder, OneCycle, Training, Transducer
from sisyphus import gs, tk
from tests import tiny
from tests.one_process import run_jobs, with_inputs

OPTIONS = {"optimizer": AdamW(), "schedule": OneCycle(peak=2e-2)}
LM_TRAINING = Training(epochs=3, batch_labels=20, **OPTIONS)
PARTS = {"encoder": tiny.BLSTM, "features": tiny.FEATURES, "spec_augment": tiny.MODEL.spec_augment}
MODELS = {"ctc": Ctc(**PARTS), "rnnt": Transducer(**PARTS, predictor=LstmDecoder(layers=1, dim=8), joint_dim=16)}


@pytest.fixture
def data(tones, tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    train, dev = tk.Path(str(tones.train)), tk.Path(str(tones.dev))
    text = CorpusText(train).out_text
    return corpora.Data(name="tones", train=train, dev=dev, tests={"dev": dev}, text=text, vocabulary=tones.vocabulary)


def listed_scores(file):
    return np.array([score for hypotheses in read_nbest(file.get_path()).values() for score, _ in hypotheses])


def test_language_models_of_each_kind_predict_better_than_guessing(data):
    models = [
        lm.train_lstm("lstm", data, layers=1, dim=8, training=LM_TRAINING),
        lm.train_transformer("transformer", data, layers=1, dim=8, heads=2, training=LM_TRAINING),
        lm.train_ngram("bigram", data, order=2),
    ]
    perplexities = [lm.perplexity(model, text) for model in models for text in (data.text, data.train)]
    run_jobs(with_inputs(perplexity.creator for perplexity in perplexities))

    values = [perplexity.get() for perplexity in perplexities]
    assert values[::2] == pytest.approx(values[1::2])  # a corpus is read as its text is
    assert all(2 < value < len(tiny.WORDS) + 1 for value in values), values


def test_both_families_are_compared_with_and_without_a_fused_transformer(data):
    training = Training(epochs=8, batch_seconds=1.5, **OPTIONS)
    fused = BeamSearch(size=4, lm=lm.train_transformer("lm", data, layers=1, dim=8, heads=2, training=LM_TRAINING))
    results, searches = {}, {}
    for name, model in MODELS.items():
        run = asr.train(name, model, data, training)
        best = asr.best_by_wer([run.last(), run.best(), run.average(best=2)], data.dev)
        results[name] = asr.recognize(best, data.tests, BeamSearch(size=4))
        once = asr.tune_scales(best, data.dev, fused)
        twice = asr.tune_scales(best, data.dev, once)
        searches[name] = once, twice
        results[f"{name}+lm"] = asr.recognize(best, data.tests, twice)
    report = asr.report("tones", results)
    run_jobs(with_inputs([report]))

    with open(f"{report.out_dir.get_path()}/results.json") as file:
        rows = json.load(file)["rows"]
    assert [row["system"] for row in rows] == ["ctc", "ctc+lm", "rnnt", "rnnt+lm"]
    assert max(row["wer"] for row in rows[:2]) < 50  # The transducer would need a longer training.
    for name, (once, twice) in searches.items():
        first, second = once.scales.get(), twice.scales.get()
        assert first.keys() == second.keys() == {"am", "lm", "length"}
        assert -1 <= first["length"] <= 1
        assert first["length"] - 1 <= second["length"] <= first["length"] + 1
        recog, _ = results[f"{name}+lm"]["dev"]
        total = sum(second[score] * listed_scores(file) for score, file in recog.out_scores.items())
        assert listed_scores(recog.out_nbest) == pytest.approx(total, abs=1e-4)
