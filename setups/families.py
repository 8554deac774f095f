"""CTC, a transducer and an attention model on connected digits, in one report with their real-time factors.

All three have the encoder and the training of digits.py, which also says where the audio comes from.
"""

from recipe import asr, corpora
from runtime.specs import Attention, BeamSearch, Greedy, Preload, StatelessDecoder, Transducer, TransformerDecoder
from setups.digits import MODEL as CTC
from setups.digits import TRAINING

TRANSDUCER = Transducer(
    features=CTC.features,
    spec_augment=CTC.spec_augment,
    encoder=CTC.encoder,
    predictor=StatelessDecoder(dim=32, context=1, dropout=0),  # the digits are random: only the last one matters
    joint_dim=256,
    monotonic=True,  # a standard transducer with such a predictor drops one of two equal digits
)
ATTENTION = Attention(
    features=CTC.features,
    spec_augment=CTC.spec_augment,
    encoder=CTC.encoder,
    decoder=TransformerDecoder(layers=2, dim=96, heads=4, feed_forward_factor=2),
)


def py() -> None:
    data = corpora.digits()
    ctc = asr.train("ctc", CTC, data, TRAINING)
    transducer = asr.train("transducer", TRANSDUCER, data, TRAINING)
    trained_encoder = Preload(filename=ctc.last().checkpoint, ignore_missing=True)  # attention is slow to align
    attention = asr.train("attention", ATTENTION, data, TRAINING, [trained_encoder])

    results = {}
    for name, model, search in [
        ("CTC", ctc.average(best=2), BeamSearch(size=8)),
        ("transducer", transducer.last(), BeamSearch(size=8)),
        ("attention", attention.last(), BeamSearch(size=8, ctc=True)),
    ]:
        results[f"{name}, beam search"] = asr.recognize(model, data.tests, search)
        results[f"{name}, greedy"] = asr.recognize(model, data.tests, Greedy())
    asr.report("families", results, data)
