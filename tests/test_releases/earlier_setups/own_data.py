"""A recogniser for your own recordings. Name them below: Merope's docs/tutorial.md goes through it step by step.

The sizes suit twenty minutes to a few hours of speech. With more, raise `layers`, `dim` and `batch_seconds`.
"""

from recipe import asr, corpora
from runtime.specs import AdamW, Conformer, Ctc, Greedy, LogMel, OneCycle, SpecAugment, Training

MODEL = Ctc(
    features=LogMel(bins=40, normalize="overall"),
    spec_augment=SpecAugment(time_masks_per_second=1, max_frames=8, frequency_masks=2, max_bins=5),
    encoder=Conformer(layers=3, dim=96, heads=4, kernel=15, feed_forward_factor=2),
)
TRAINING = Training(
    epochs=20,
    batch_seconds=15,
    ordering="laplace:.200",
    optimizer=AdamW(betas=(0.9, 0.98), weight_decay=0.05),
    schedule=OneCycle(peak=2e-3),
)


def py() -> None:
    data = corpora.own_data("own_data", train="data/train.csv", dev="data/dev.csv", test="data/test.csv")
    run = asr.train("ctc", MODEL, data, TRAINING)
    best = asr.best_by_wer([run.average(best=4), run.last()], data.dev)
    asr.link_model(data.name, best)

    results = {"greedy": asr.recognize(best, data.tests, Greedy())}
    asr.report(data.name, results, data)
