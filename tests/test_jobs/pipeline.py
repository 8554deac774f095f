"""A setup folder with the shipped recipe and settings, and an experiment on the tones."""

import json
import shutil

from runtime.specs import Ctc
from tests.support import ROOT
from tests.tiny import BLSTM, FEATURES

MODEL = Ctc(features=FEATURES, encoder=BLSTM)
EXPERIMENT = """
from jobs import BuildVocabulary, CorpusText
from recipe import asr, corpora, lm
from runtime.specs import *
from sisyphus import tk


def py():
    train, dev = tk.Path({train!r}, hash_overwrite="train"), tk.Path({dev!r}, hash_overwrite="dev")
    text = CorpusText(train).out_text
    vocabulary = BuildVocabulary(text, "word").out_vocabulary
    data = corpora.Data(name="tones", train=train, dev=dev, tests={{"dev": dev}}, text=text, vocabulary=vocabulary)
    model = {model}
    training = Training(epochs=20, batch_seconds=2, optimizer=AdamW(), schedule=OneCycle(peak=2e-2), {training})
    run = asr.train("ctc", model, data, training)
    run.job.rqmt.update(cpu=1, gpu=0, mem=2)
    {rest}
"""
WHOLE = """best = asr.best_by_wer([run.average(best=2)], dev)
    fused = BeamSearch(size={beam}, lm=lm.train_ngram("lm", data, order=2), prior=asr.prior(best, dev))
    asr.report("tones", {{"fused": asr.recognize(best, data.tests, asr.tune_scales(best, dev, fused))}})"""
GREEDY = """asr.report("tones", {"greedy": asr.recognize(run.last(), data.tests, Greedy())})"""


def write_experiment(folder, tones, rest, training="", model=MODEL):
    shutil.copytree(
        ROOT / "recipe", folder / "recipe", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copy(ROOT / "settings.py", folder)
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    text = EXPERIMENT.format(train=str(tones.train), dev=str(tones.dev), model=model, training=training, rest=rest)
    (folder / "experiment.py").write_text(text)


def report_rows(folder):
    return json.loads((folder / "output/tones/results.json").read_text())["rows"]
