"""What each part of a small CTC model is worth on AN4's dev set. The test set is not decoded.

    sis manager -r benchmarks/an4_ablations.py

It takes about an hour of one core. The table is in output/an4-ablations/.
"""

from jobs import PrepareAn4
from recipe import asr, corpora, lm
from runtime.specs import (
    AdamW,
    Conformer,
    ConvNext,
    Ctc,
    Eden,
    LexiconSearch,
    LogMel,
    Muon,
    OneCycle,
    ScaledAdam,
    SpecAugment,
    Training,
    Zipformer,
)

CONVNEXT = ConvNext(layers=5, dim=96, kernel=5)
CONFORMER = Conformer(layers=3, dim=96, heads=4, kernel=15, feed_forward_factor=2)
MODEL = Ctc(
    features=LogMel(bins=40, normalize="speaker"),
    spec_augment=SpecAugment(time_masks_per_second=2, max_frames=8, max_bins=6),
    encoder=CONVNEXT,
)
TRAINING = Training(
    epochs=20,
    batch_seconds=40,
    ordering="laplace:.200",
    speed_perturbation=(0.9, 0.95, 1, 1.05, 1.1),
    optimizer=Muon(iterations=4),
    schedule=OneCycle(peak=5e-3, warmup=0.05),
)
SEEDS = (42, 1)

CHANGES = {
    "none": (MODEL, TRAINING),
    "AdamW": (MODEL, TRAINING.replace(optimizer=AdamW(betas=(0.9, 0.98), weight_decay=0.05))),
    "utterance statistics": (MODEL.replace(features=LogMel(bins=40)), TRAINING),
    "corpus statistics": (MODEL.replace(features=LogMel(bins=40, normalize="corpus")), TRAINING),
    "CR-CTC": (MODEL.replace(consistency=0.2), TRAINING),
    "EMA": (MODEL, TRAINING.replace(ema_decay=0.99)),
    "stochastic depth": (MODEL.replace(encoder=CONVNEXT.replace(stochastic_depth=0.2)), TRAINING),
    "Conformer": (MODEL.replace(encoder=CONFORMER), TRAINING),
    "Conformer, attention dropout": (MODEL.replace(encoder=CONFORMER.replace(attention_dropout=0.1)), TRAINING),
    "Zipformer": (
        MODEL.replace(encoder=Zipformer.of_size("tiny")),
        TRAINING.replace(
            epochs=14,
            optimizer=ScaledAdam(),
            schedule=Eden(rate=0.03, decay_steps=500, warmup_steps=100),
            ema_decay=0.99,
        ),
    ),
}


def py() -> None:
    data = asr.with_phones(corpora.an4(), PrepareAn4().out_lexicon, word_final=True)
    trigram = lm.train_ngram("trigram", data, order=3)
    results, varied = {}, {}
    for change, (model_def, training) in CHANGES.items():
        for seed in SEEDS[:1] if change == "Zipformer" else SEEDS:
            system = f"{change}, seed {seed}"
            model = asr.train(f"ablations/{system}", model_def, data, training.replace(seed=seed)).last()
            scales = {"lm": 0.8, "prior": -0.5, "length": 1}
            search = LexiconSearch(lm=trigram, prior=asr.prior(model, data.dev), scales=scales, size=1)
            results[system] = asr.recognize(model, {"dev": data.dev}, search)
            varied[system] = {"change": change, "seed": str(seed)}
    asr.report("an4-ablations", results, data, varied=varied)
