"""The names that the manual's short examples use without defining them."""

import jobs
from recipe import asr, corpora, lm
from runtime import specs
from sisyphus import tk


def names():
    data = corpora.own_data("prelude", "recordings/")
    encoder = specs.Conformer(layers=12, dim=512, heads=8)
    training = specs.Training(epochs=40, batch_seconds=600, optimizer=specs.AdamW(), schedule=specs.OneCycle(peak=1e-3))
    run = asr.train("prelude", specs.Ctc(encoder=encoder), data, training)
    search = specs.BeamSearch(size=8, lm=lm.train_ngram("lm", data, order=3), prior=asr.prior(run.last(), data.dev))
    results = {"greedy": asr.recognize(run.last(), data.tests, specs.Greedy())}
    [(recog, score)] = results["greedy"].values()
    return {
        **{name: getattr(package, name) for package in (jobs, specs) for name in package.__all__},
        **{"asr": asr, "corpora": corpora, "lm": lm, "tk": tk},
        **{"data": data, "corpus": data.dev, "encoder": encoder, "training": training},
        **{"run": run, "train": run.job, "model": run.last(), "search": search},
        **{"results": results, "recog": recog, "score": score},
    }
