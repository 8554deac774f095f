"""Zipformer CTC and transducer on 960 hours of LibriSpeech, fused with a Transformer LM. Each trains on four GPUs.

The corpus is downloaded, unless the setting LIBRISPEECH_PATH or the variable SIS_LIBRISPEECH_PATH names a copy.
The sizes and rates follow the papers on the Zipformer and on consistency-regularised CTC. No result has been measured
with them: see Merope's docs/corpora.md. Where memory runs out, halve `batch_seconds` and double `accumulation`.
"""

from jobs import Train, upstream_jobs
from recipe import asr, corpora, lm
from runtime.specs import (
    BeamSearch,
    Ctc,
    Eden,
    LogMel,
    NeuralLm,
    ScaledAdam,
    SpecAugment,
    StatelessDecoder,
    TimeWarp,
    Training,
    Transducer,
    TransformerDecoder,
    Zipformer,
)

ENCODER = Zipformer.of_size("medium")
FEATURES = LogMel(normalize="corpus")
MASKS = SpecAugment(  # 2.5 times the usual time masks, as consistency regularisation wants
    time_masks_per_second=0.375, min_time_masks=1, max_frames=100, max_total_share=0.375, max_bins=27, probability=0.9
)
WARMUP = 16000  # batches, of which an update has eight
MODELS = {
    "ctc": Ctc(
        encoder=ENCODER, features=FEATURES, spec_augment=MASKS, consistency=0.2, consistency_warmup_steps=WARMUP
    ),
    "transducer": Transducer(
        encoder=ENCODER,
        features=FEATURES,
        spec_augment=MASKS,
        consistency=0.2,
        consistency_warmup_steps=WARMUP,
        ctc_scale=0.1,
        predictor=StatelessDecoder(dim=512),
        joint_dim=512,
        prune=5,
        prune_warmup_steps=WARMUP,
    ),
}
TRAINING = Training(
    epochs=120,
    batch_seconds=350,  # each is heard twice
    accumulation=2,
    world_size=4,
    precision="bfloat16",
    max_seconds=20,
    speed_perturbation=(0.9, 1, 1.1),
    transforms=[TimeWarp()],
    optimizer=ScaledAdam(),
    schedule=Eden(decay_epochs=10, warmup_start=0.1),  # the paper's 3.5 epochs each hold all three speeds
    ema_decay=0.9999,
)
LM = NeuralLm(decoder=TransformerDecoder(layers=12, dim=512, heads=8), tie_embeddings=True)
LM_TRAINING = lm.TRAINING.replace(
    epochs=60, partition_epoch=20, batch_labels=16000, accumulation=2, world_size=4, precision="bfloat16"
)
EACH_RANK = {"gpu": 1, "cpu": 12, "mem": 32, "time": 48}  # all cores but one load audio; a training resumes


def py() -> None:
    data = corpora.librispeech(bpe_size=500)
    fused = BeamSearch(size=16, lm=lm.train_neural("lm", LM, data, LM_TRAINING))

    results = {}
    for name, model in MODELS.items():
        run = asr.train(name, model, data, TRAINING)
        best = asr.best_by_wer([run.average(best=4), run.last()], data.dev)
        search = fused.replace(prior=asr.prior(best, data.dev)) if name == "ctc" else fused.replace(internal_lm=True)
        tuned = asr.tune_scales(best, data.dev, search, bounds={"prior" if name == "ctc" else "ilm": (0, 0.7)})
        results[name] = asr.recognize(best, data.tests, BeamSearch(size=8))
        results[f"{name} + LM"] = asr.recognize(best, data.tests, tuned)

    for job in upstream_jobs(asr.report("librispeech", results, data)):
        if isinstance(job, Train):
            job.rqmt.update(EACH_RANK)
