"""A whole experiment on synthetic speech, in a few minutes on two cores. A bare `sis manager` runs this."""

from recipe import asr, corpora, lm
from runtime.specs import AdamW, BeamSearch, Conformer, Ctc, Greedy, LogMel, OneCycle, Subsampling, Training


def py() -> None:
    data = corpora.synthetic()
    subsampling = Subsampling(strides=(2, 3), kernel=5)
    model = Ctc(
        features=LogMel(sample_rate=8000, bins=32, normalize="overall"),
        encoder=Conformer(layers=1, dim=80, heads=2, kernel=7, feed_forward_factor=2, subsampling=subsampling),
    )
    training = Training(
        epochs=6, batch_seconds=15, ordering="laplace:.50", optimizer=AdamW(), schedule=OneCycle(peak=5e-3)
    )

    run = asr.train("ctc", model, data, training)
    best = run.average(best=2)
    fused = BeamSearch(size=16, lm=lm.train_ngram("trigram", data, order=3), prior=asr.prior(best, data.dev))

    results = {
        "greedy": asr.recognize(best, data.tests, Greedy()),
        "beam search + LM, tuned": asr.recognize(best, data.tests, asr.tune_scales(best, data.dev, fused)),
    }
    asr.report("quickstart", results, data)
