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
    monotonic=True,  # a standard transducer with this predictor drops one of two equal digits
)
ATTENTION = Attention(
    features=CTC.features,
    spec_augment=CTC.spec_augment,
    encoder=CTC.encoder,
    decoder=TransformerDecoder(layers=2, dim=96, heads=4, feed_forward_factor=2),
)
# The first gradients of an untrained joint network would undo the encoder, so that is frozen at first.
JOINT_TRAINING = TRAINING.replace(epochs=2, schedule=OneCycle(peak=1e-2, warmup=0.1), freeze=["encoder.*"])
TRANSDUCER_TRAINING = TRAINING.replace(epochs=2, schedule=OneCycle(peak=6e-4, warmup=0.1))
ATTENTION_TRAINING = TRAINING.replace(epochs=6, schedule=OneCycle(peak=1.5e-3, warmup=0.1))


def py() -> None:
    data = corpora.digits()
    ctc = asr.train("ctc", CTC, data, TRAINING)
    encoder = [Preload(filename=ctc.last().checkpoint, ignore_missing=True)]
    joint = [Preload(filename=asr.train("joint", TRANSDUCER, data, JOINT_TRAINING, encoder).last().checkpoint)]
    transducer = asr.train("transducer", TRANSDUCER, data, TRANSDUCER_TRAINING, joint)
    attention = asr.train("attention", ATTENTION, data, ATTENTION_TRAINING, encoder)

    results = {}
    for name, model, search in [
        ("CTC", ctc.average(best=2), BeamSearch(size=8)),
        ("transducer", transducer.last(), BeamSearch(size=8)),
        ("attention", attention.last(), BeamSearch(size=8, ctc=True)),
    ]:
        results[f"{name}, beam search"] = asr.recognize(model, data.tests, search)
        results[f"{name}, greedy"] = asr.recognize(model, data.tests, Greedy())
    asr.report("families", results, data)
