"""A recogniser for your own recordings. Name them below: docs/formats.md lists what can be read."""

from recipe import asr, corpora
from runtime.specs import AdamW, Conformer, Ctc, Greedy, OneCycle, SpecAugment, Training


def py() -> None:
    data = corpora.own_data("own_data", train="data/train.csv", dev="data/dev.csv", test="data/test.csv")
    model = Ctc(encoder=Conformer(layers=6, dim=144, heads=4), spec_augment=SpecAugment())
    training = Training(epochs=40, batch_seconds=60, optimizer=AdamW(), schedule=OneCycle(peak=1e-3))
    run = asr.train("ctc", model, data, training)
    asr.report(data.name, {"greedy": asr.recognize(run.best(), data.tests, Greedy())}, data)
