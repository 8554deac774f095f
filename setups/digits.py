"""Connected digits from real speech, in five to ten minutes on two cores.

The audio is the Free Spoken Digit Dataset by Zohar Jackson and contributors (CC BY-SA 4.0). It is downloaded, unless
the setting FSDD_PATH or the variable SIS_FSDD_PATH names its archive or folder.
"""

from recipe import asr, corpora, lm
from runtime.specs import (
    AdamW,
    BeamSearch,
    Conformer,
    Ctc,
    Greedy,
    LogMel,
    OneCycle,
    SpecAugment,
    Subsampling,
    Training,
)

MODEL = Ctc(
    features=LogMel(sample_rate=8000, bins=40, normalize="overall"),
    spec_augment=SpecAugment(time_masks_per_second=2, max_frames=8, frequency_masks=2, max_bins=6),
    encoder=Conformer(
        layers=3,
        dim=96,
        heads=4,
        kernel=9,
        feed_forward_factor=2,
        subsampling=Subsampling(strides=(2, 3), channels=128, kernel=5),
    ),
)
TRAINING = Training(
    epochs=18,
    partition_epoch=2,
    batch_seconds=30,
    ordering="laplace:.200",
    speed_perturbation=(0.9, 0.95, 1, 1.05, 1.1),
    optimizer=AdamW(betas=(0.9, 0.98), weight_decay=0.05),
    schedule=OneCycle(peak=2e-3, warmup=0.1),
)


def py() -> None:
    data = corpora.digits()
    run = asr.train("ctc", MODEL, data, TRAINING)
    best = asr.best_by_wer([run.average(best=4), run.best(), run.last()], data.dev)
    fused = BeamSearch(size=8, lm=lm.train_ngram("bigram", data, order=2), prior=asr.prior(best, data.dev))

    results = {
        "greedy": asr.recognize(best, data.tests, Greedy()),
        "beam search + LM, tuned": asr.recognize(best, data.tests, asr.tune_scales(best, data.dev, fused)),
    }
    asr.report("digits", results, data)
