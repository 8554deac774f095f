"""Read books by unseen speakers, from five hours of speech and a language model of their transcripts alone.

`SIZE = "cpu"` takes about an hour of one core. The size "gpu" has not been measured.
The audio is downloaded, unless the setting LIBRISPEECH_PATH or the variable SIS_LIBRISPEECH_PATH names a folder with
train-clean-5 and dev-clean.
"""

from jobs import FetchCmudict
from recipe import asr, corpora, lm
from runtime.specs import ConvNext, Ctc, LexiconSearch, LogMel, Muon, OneCycle, SpecAugment, Training

SIZE = "cpu"

MODEL = Ctc(
    features=LogMel(bins=40),
    spec_augment=SpecAugment(time_masks_per_second=1, max_frames=10, max_bins=6),
    encoder=ConvNext(layers=10, dim=160, dropout=0.05),
)
TRAINING = Training(
    epochs=20,
    batch_seconds=100,
    ordering="laplace:.500",
    speed_perturbation=(0.9, 1, 1.1),
    optimizer=Muon(iterations=4),
    schedule=OneCycle(peak=4e-3, warmup=0.03),
)
GPU_MODEL = Ctc(
    spec_augment=SpecAugment(time_masks_per_second=3, max_frames=20, max_bins=20),
    encoder=ConvNext(layers=16, dim=384),
    consistency=0.2,
)
GPU_TRAINING = TRAINING.replace(epochs=100, batch_seconds=200, precision="bfloat16")


def py() -> None:
    data = asr.with_phones(corpora.mini_librispeech(), missing="guess")
    model_def, training = {"cpu": (MODEL, TRAINING), "gpu": (GPU_MODEL, GPU_TRAINING)}[SIZE]
    model = asr.train("ctc", model_def, data, training).last()
    asr.link_model(data.name, model)

    # One word in seven of dev is not in the training text, so the search may also find all others of CMUdict.
    search = LexiconSearch(
        lm=lm.train_ngram("trigram", data, order=3).replace(unknown_penalty=0.4),
        lexicon=FetchCmudict().out_lexicon,
        beyond_lm=True,
        prior=asr.prior(model, data.dev),
        threshold=16,
        max_active=500,
    )
    results = {"lexicon + trigram": asr.recognize(model, data.tests, asr.tune_scales(model, data.dev, search))}
    asr.report(data.name, results, data)
