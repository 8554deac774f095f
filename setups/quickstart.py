"""A whole experiment on synthetic speech, in about three minutes on two cores. A bare `sis manager` runs this."""

from recipe import asr, corpora, lm
from runtime.specs import AdamW, BeamSearch, Blstm, Ctc, Greedy, LogMel, OneCycle, Subsampling, Training


def py() -> None:
    data = corpora.synthetic()
    model = Ctc(
        features=LogMel(sample_rate=8000, bins=32, normalize="overall"),
        encoder=Blstm(layers=1, dim=96, subsampling=Subsampling(strides=(2, 3), channels=128, kernel=5)),
    )
    training = Training(epochs=6, batch_seconds=20, optimizer=AdamW(betas=(0.9, 0.98)), schedule=OneCycle(peak=5e-3))

    run = asr.train("ctc", model, data, training)
    best = run.average(best=2)
    fused = BeamSearch(size=16, lm=lm.train_ngram("trigram", data, order=3), prior=asr.prior(best, data.dev))

    results = {
        "greedy": asr.recognize(best, data.tests, Greedy()),
        "beam search + LM, tuned": asr.recognize(best, data.tests, asr.tune_scales(best, data.dev, fused)),
    }
    asr.report("quickstart", results, data)
