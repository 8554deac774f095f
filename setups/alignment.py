"""Trains a full-sum HMM on synthetic speech, aligns with it, and compares the word times with the true ones."""

from jobs import CompareWordTimes, ForcedAlignment, SynthesizeCorpus
from recipe import asr, corpora
from runtime.specs import AdamW, Blstm, Hmm, LogMel, OneCycle, Subsampling, Training
from sisyphus import tk


def py() -> None:
    model = Hmm(
        features=LogMel(sample_rate=8000, bins=32, normalize="overall"),
        encoder=Blstm(layers=1, dim=64, subsampling=Subsampling(strides=(2,), kernel=5)),
        states_per_label=3,
        am_scale=0.5,
        prior_scale=0.3,
    )
    training = Training(epochs=3, batch_seconds=15, optimizer=AdamW(), schedule=OneCycle(peak=1e-2))
    run = asr.train("hmm", model, corpora.synthetic(), training)

    test = SynthesizeCorpus(utterances=300, seed=3)
    alignment = ForcedAlignment(run.last(), test.out_corpus)
    comparison = CompareWordTimes(alignment.out_word_times, test.out_word_times)
    for output in alignment.out_alignment, alignment.out_word_times, comparison.out_errors:
        tk.register_output(f"synthetic-alignment/{output.path}", output)
