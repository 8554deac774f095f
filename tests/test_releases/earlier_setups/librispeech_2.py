"""Conformer CTC and transducer on 960 hours of LibriSpeech, fused with a Transformer LM. Each trains on four GPUs.

The corpus is downloaded, unless the setting LIBRISPEECH_PATH or the variable SIS_LIBRISPEECH_PATH names a copy.
The sizes and rates are customary ones. No result has been measured with them: see Merope's docs/corpora.md.
"""

from jobs import Train, upstream_jobs
from recipe import asr, corpora, lm
from runtime.specs import (
    AdamW,
    BeamSearch,
    Conformer,
    Ctc,
    NeuralLm,
    OneCycle,
    SpecAugment,
    Subsampling,
    Training,
    Transducer,
    TransformerDecoder,
)

ENCODER = Conformer(layers=12, dim=512, heads=8, subsampling=Subsampling(channels=128, over_frequency=True))
LM = NeuralLm(decoder=TransformerDecoder(layers=12, dim=512, heads=8), tie_embeddings=True)
MODELS = {
    "ctc": Ctc(encoder=ENCODER, spec_augment=SpecAugment()),
    "transducer": Transducer(encoder=ENCODER, spec_augment=SpecAugment(), joint_dim=512, prune=5),
}
TRAINING = Training(
    epochs=100,
    partition_epoch=2,
    batch_seconds=200,
    accumulation=2,
    world_size=4,
    precision="bfloat16",
    speed_perturbation=(0.9, 1, 1.1),
    optimizer=AdamW(betas=(0.9, 0.98)),
    schedule=OneCycle(peak=1e-3, warmup=0.15),
)
LM_TRAINING = TRAINING.replace(
    epochs=60, partition_epoch=20, batch_seconds=None, batch_labels=16000, speed_perturbation=()
)
EACH_RANK = {"gpu": 1, "cpu": 6, "mem": 32, "time": 48}  # a training resumes when its time is up


def py() -> None:
    data = corpora.librispeech(bpe_size=1000)
    fused = BeamSearch(size=16, lm=lm.train_neural("lm", LM, data, LM_TRAINING))

    results = {}
    for name, model in MODELS.items():
        run = asr.train(name, model, data, TRAINING)
        best = asr.best_by_wer([run.average(best=4), run.last()], data.dev)
        search = fused.replace(prior=asr.prior(best, data.dev)) if name == "ctc" else fused.replace(internal_lm=True)
        results[name] = asr.recognize(best, data.tests, BeamSearch(size=8))
        results[f"{name} + LM"] = asr.recognize(best, data.tests, asr.tune_scales(best, data.dev, search))

    for job in upstream_jobs(asr.report("librispeech", results, data)):
        if isinstance(job, Train):
            job.rqmt.update(EACH_RANK)
