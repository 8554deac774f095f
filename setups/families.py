"""CTC, a transducer and an attention model on connected digits, in one report with their real-time factors.

The CTC training is that of digits.py, which also says where the audio comes from. The other two start from its
encoder, and so need only a few more passes over the data.
"""

from recipe import asr, corpora
from runtime.specs import (
    Attention,
    BeamSearch,
    Greedy,
    OneCycle,
    Preload,
    StatelessDecoder,
    Transducer,
    TransformerDecoder,
)
from setups.digits import MODEL as CTC
from setups.digits import TRAINING

TRANSDUCER = Transducer(
    features=CTC.features,
    spec_augment=CTC.spec_augment,
    encoder=CTC.encoder,
    predictor=StatelessDecoder(dim=32),
    joint_dim=64,
)
ATTENTION = Attention(
    features=CTC.features,
    spec_augment=CTC.spec_augment,
    encoder=CTC.encoder,
    decoder=TransformerDecoder(layers=2, dim=96, heads=4, feed_forward_factor=2),
)
FURTHER_TRAINING = TRAINING.replace(epochs=6, schedule=OneCycle(peak=1.5e-3, warmup=0.1))


def py() -> None:
    data = corpora.digits()
    ctc = asr.train("ctc", CTC, data, TRAINING)
    encoder = [Preload(filename=ctc.last().checkpoint, ignore_missing=True)]
    systems = {
        "CTC": (ctc, BeamSearch(size=8)),
        "transducer": (asr.train("transducer", TRANSDUCER, data, FURTHER_TRAINING, encoder), BeamSearch(size=8)),
        "attention": (asr.train("attention", ATTENTION, data, FURTHER_TRAINING, encoder), BeamSearch(size=8, ctc=True)),
    }

    results = {}
    for name, (run, search) in systems.items():
        best = asr.best_by_wer([run.average(best=2), run.last()], data.dev, search)
        results[f"{name}, greedy"] = asr.recognize(best, data.tests, Greedy())
        results[f"{name}, beam search"] = asr.recognize(best, data.tests, search)
    asr.report("families", results, data)
