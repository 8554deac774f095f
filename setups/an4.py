"""Spelt names, numbers and addresses by unseen speakers, from 35 minutes of speech, in about 25 minutes on a CPU core.

Two small CTC models that err in different ways are combined. The audio is Carnegie Mellon University's AN4. It is
downloaded, unless the setting AN4_PATH or the variable SIS_AN4_PATH names its archive or folder.
"""

from jobs import PrepareAn4
from recipe import asr, corpora, lm
from runtime.specs import Conformer, ConvNext, Ctc, LexiconSearch, LogMel, Muon, OneCycle, SpecAugment, Training

MODEL = Ctc(
    features=LogMel(bins=40, normalize="corpus"),
    spec_augment=SpecAugment(time_masks_per_second=3, max_frames=8, max_bins=6),
    encoder=ConvNext(layers=5, dim=128, kernel=5),
    consistency=0.3,
)
TRAINING = Training(
    epochs=36,
    batch_seconds=30,
    ordering="laplace:.200",
    speed_perturbation=(0.9, 0.95, 1, 1.05, 1.1),
    optimizer=Muon(iterations=4, weight_decay=0.2),
    schedule=OneCycle(peak=1e-2, warmup=0.05),
)

CONFORMER = MODEL.replace(
    features=LogMel(bins=40, normalize="speaker"),
    encoder=Conformer(layers=3, dim=96, heads=4, kernel=9, feed_forward_factor=2, attention_dropout=0.1),
)


def py() -> None:
    data = asr.with_phones(corpora.an4(), PrepareAn4().out_lexicon, word_final=True)
    model = asr.train("ctc", MODEL, data, TRAINING).last()
    conformer = asr.train("conformer", CONFORMER, data, TRAINING.replace(epochs=28)).last()
    asr.link_model(data.name, model)

    search = LexiconSearch(lm=lm.train_ngram("trigram", data, order=3), prior=asr.prior(model, data.dev))
    tuned = asr.tune_scales(model, data.dev, search, bounds={"prior": (0, 0.7)})
    results = {
        "one model": asr.recognize(model, data.tests, tuned),
        "two models": asr.combine([model, conformer], data, tuned),
    }
    asr.report(data.name, results, data)
