"""The jobs that run a model over data. Their configs are rendered, and then run in this process."""

import ast
import gzip
import json

import numpy as np
import pytest

from jobs import Analyze, AnalyzeData, Classify, Evaluate, Forward, InitModel, TuneTraining
from runtime.formats.corpus import Corpus
from runtime.formats.hdf import HdfFile
from runtime.formats.search_output import read_best
from runtime.specs import AdamW, Between, OneCycle, OneOf, SpecError, Training
from tests.tiny import FEATURES, MODEL, WORDS

TRAINING = Training(epochs=8, batch_seconds=2, optimizer=AdamW(), schedule=OneCycle(peak=1))


def test_a_tuned_model_is_evaluated_forwarded_classified_and_analysed(run, tones):
    start = run(InitModel(MODEL, tones.vocabulary)).out_model
    space = {"schedule.peak": Between(low=1e-2, high=3e-2, log=True)}
    tuning = run(TuneTraining(start, tones.train, tones.dev, TRAINING, space, trials=2).set_options(num_workers=0))
    with open(tuning.out_result.get_path()) as file:
        best = json.load(file)["best"]

    evaluation = run(Evaluate(tuning.out_model, tones.dev))
    assert evaluation.out_losses.get() == {"eval_loss_ctc": pytest.approx(best["score"], rel=1e-4)}
    with gzip.open(evaluation.out_per_sequence.get_path(), "rt") as file:
        rows = ast.literal_eval(file.read())
    assert {tag: row["seq_len"] for tag, row in rows.items()} == {u.tag: len(u.text.split()) for u in Corpus(tones.dev)}

    log_probs = {
        tag: s["data"] for tag, s in HdfFile(run(Forward(tuning.out_model, tones.dev)).out_hdf.get_path()).items()
    }
    names = np.array([*WORDS, "<blank>"])
    labels = read_best(run(Classify(tuning.out_model, tones.dev)).out_labels.get_path())
    assert labels == {tag: " ".join(names[frames.argmax(1)]) for tag, frames in log_probs.items()}
    encoded = HdfFile(run(Forward(tuning.out_model, tones.dev, "encoder")).out_hdf.get_path())
    assert encoded["dev-0"]["data"].shape == (len(log_probs["dev-0"]), 32)

    with open(run(Analyze(tuning.out_model, tones.dev)).out_analysis.get_path()) as file:
        matrix = json.load(file)["confusion_matrix"]
    blanks = sum(row.get("<blank>", 0) for row in matrix.values())
    assert matrix.keys() >= {*WORDS} and blanks == " ".join(labels.values()).count("<blank>")


def test_the_statistics_of_a_corpus_are_those_of_its_features(run, tones):
    job = run(AnalyzeData(tones.dev, tones.vocabulary, FEATURES.replace(normalize="per_bin")))
    np.testing.assert_allclose(np.loadtxt(job.out_mean.get_path()), np.zeros(16), atol=1e-4)
    np.testing.assert_allclose(np.loadtxt(job.out_std_dev.get_path()), np.ones(16), atol=1e-2)
    words = " ".join(utterance.text for utterance in Corpus(tones.dev)).split()
    priors = np.exp(np.loadtxt(job.out_log_priors.get_path()))
    np.testing.assert_allclose(priors, [words.count(word) / len(words) for word in WORDS])
    assert np.loadtxt(run(AnalyzeData(tones.dev)).out_std_dev.get_path()) == pytest.approx(0.18, abs=0.01)


@pytest.mark.parametrize(
    ("name", "message"), [("peak", "no key of a training"), ("model_def.encoder.dim", "start from one model")]
)
def test_what_cannot_be_tuned_fails_while_the_graph_is_built(tones, name, message):
    with pytest.raises(SpecError, match=message):
        TuneTraining(InitModel(MODEL, tones.vocabulary).out_model, "a", "b", TRAINING, {name: OneOf(values=[4])}, 1)
