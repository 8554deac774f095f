"""Spelt names, numbers and addresses by unseen speakers, from 35 minutes of speech, in about twenty minutes on a CPU.

The audio is Carnegie Mellon University's AN4. It is downloaded, unless the setting AN4_PATH or the variable
SIS_AN4_PATH names its archive or folder.
"""

from jobs import PrepareAn4
from recipe import asr, corpora, lm
from runtime.specs import ConvNext, Ctc, LexiconSearch, LogMel, Muon, OneCycle, SpecAugment, Training

MODEL = Ctc(
    features=LogMel(bins=40, normalize="speaker"),
    spec_augment=SpecAugment(time_masks_per_second=3, max_frames=8, max_bins=6),
    encoder=ConvNext(layers=6, dim=128, kernel=5),
    consistency=0.2,
)
TRAINING = Training(
    epochs=55,
    batch_seconds=30,
    ordering="laplace:.200",
    speed_perturbation=(0.9, 0.95, 1, 1.05, 1.1),
    optimizer=Muon(iterations=4),
    schedule=OneCycle(peak=5e-3, warmup=0.03),
)


def py() -> None:
    data = asr.with_phones(corpora.an4(), PrepareAn4().out_lexicon, word_final=True)
    model = asr.train("ctc", MODEL, data, TRAINING).last()
    asr.link_model(data.name, model)

    search = LexiconSearch(lm=lm.train_ngram("trigram", data, order=3), prior=asr.prior(model, data.dev))
    results = {"lexicon + trigram": asr.recognize(model, data.tests, asr.tune_scales(model, data.dev, search))}
    asr.report(data.name, results, data)
