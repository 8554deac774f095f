"""A recogniser for your own recordings. Name them below: Merope's docs/tutorial.md goes through it step by step.

The sizes suit twenty minutes to a few hours of speech, and an hour of speech takes about a quarter of an hour on one
CPU core. With more, raise `layers`, `dim` and `batch_seconds`, and lower `epochs` and `weight_decay`.
"""

from recipe import asr, corpora, lm
from runtime.specs import BeamSearch, ConvNext, Ctc, Gain, Greedy, LogMel, Muon, OneCycle, SpecAugment, Training

MODEL = Ctc(
    features=LogMel(bins=40, normalize="corpus"),
    spec_augment=SpecAugment(time_masks_per_second=2, max_frames=8, max_bins=6),
    encoder=ConvNext(layers=5, dim=96),
    consistency=0.2,
)
TRAINING = Training(
    epochs=32,
    batch_seconds=30,
    ordering="laplace:.200",
    speed_perturbation=(0.9, 0.95, 1, 1.05, 1.1),
    transforms=[Gain(decibels=(-6, 6))],
    optimizer=Muon(iterations=4, weight_decay=0.15),
    schedule=OneCycle(peak=1e-2, warmup=0.05),
)


def py() -> None:
    data = corpora.own_data("own_data", train="data/train.csv", dev="data/dev.csv", test="data/test.csv")
    model = asr.train("ctc", MODEL, data, TRAINING).last()
    asr.link_model(data.name, model)

    fused = BeamSearch(size=32, lm=lm.train_ngram("trigram", data, order=3), prior=asr.prior(model, data.dev))
    tuned = asr.tune_scales(model, data.dev, fused, bounds={"prior": (0, 0.7)})
    results = {
        "greedy": asr.recognize(model, data.tests, Greedy()),
        "trigram": asr.recognize(model, data.tests, tuned),
    }
    asr.report(data.name, results, data)
