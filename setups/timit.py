"""A transducer for TIMIT's 61 phones, scored on the usual 39, with the core test set.

The setting TIMIT_PATH or the variable SIS_TIMIT_PATH names your licensed copy. The sizes and rates are customary ones.
No result has been measured with them: see Merope's docs/corpora.md.
"""

from recipe import asr, corpora
from runtime.specs import (
    AdamW,
    BeamSearch,
    Blstm,
    LogMel,
    LstmDecoder,
    OneCycle,
    SpecAugment,
    Subsampling,
    Training,
    Transducer,
)

MODEL = Transducer(
    features=LogMel(bins=80),
    spec_augment=SpecAugment(max_frames=10),
    encoder=Blstm(layers=4, dim=320, dropout=0.3, subsampling=Subsampling(strides=(2,))),  # phones are short
    predictor=LstmDecoder(layers=1, dim=256, dropout=0.2),
    joint_dim=320,
)
TRAINING = Training(
    epochs=60,
    batch_seconds=50,
    ordering="laplace:.200",
    speed_perturbation=(0.9, 1, 1.1),
    optimizer=AdamW(weight_decay=0.05),
    schedule=OneCycle(peak=1e-3, warmup=0.1),
)


def py() -> None:
    data = corpora.timit()
    run = asr.train("transducer", MODEL, data, TRAINING)
    best = asr.best_by_wer([run.average(best=4), run.last()], data.dev, normalization=corpora.TIMIT_39_PHONES)
    results = {"transducer": asr.recognize(best, data.tests, BeamSearch(size=8), corpora.TIMIT_39_PHONES)}
    asr.report("timit", results, data, audio=False)  # the licence forbids passing the recordings on
