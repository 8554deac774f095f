"""Whisper as it is, Whisper with LoRA, and fine-tuned wav2vec 2.0, side by side on AN4. It is sized for a CPU.

Needs the extras `hf` and `lora`, and 750 MB of downloads. The setting AN4_PATH can name a copy of the corpus, which is
Carnegie Mellon University's.
"""

from jobs import ImportCtcModel, ImportWhisper
from recipe import asr, corpora, lm
from runtime.specs import AdamW, BeamSearch, Greedy, HuggingFace, Lora, Normalization, OneCycle, Training

WHISPER = HuggingFace(name="openai/whisper-base")
WAV2VEC2 = HuggingFace(name="facebook/wav2vec2-base-960h")

WITH_LORA = Training(
    epochs=1,
    batch_seconds=12,
    ordering="laplace:.50",
    optimizer=AdamW(),
    schedule=OneCycle(peak=1.5e-3, warmup=0.1),
    gradient_clip_global_norm=1,
    lora=Lora(rank=16, alpha=16),
)
UPPER_LAYERS = Training(
    epochs=1,
    partition_epoch=3,  # a third of the data: a whole pass would take a CPU a quarter of an hour
    batch_seconds=8,
    optimizer=AdamW(),
    schedule=OneCycle(peak=3e-4),
    freeze=["encoder.feature_*", "*.pos_conv_embed.*", "encoder.encoder.layer_norm.*", "*.layers.[0-5].*"],
)
WORDS_ONLY = Normalization(ignore_case=True, strip_punctuation=True)


def py() -> None:
    data = corpora.an4()
    whisper = ImportWhisper(WHISPER, language="en")
    # An utterance lasts 3 s on average, so nine tenths of a full window would be padding.
    unpadded = ImportWhisper(WHISPER, language="en", fill_window=False).out_model
    adapted = asr.train("whisper-lora", unpadded, data, WITH_LORA).last()

    wav2vec2 = ImportCtcModel(WAV2VEC2, lowercase=True).out_model
    unmasked = wav2vec2.model_def.replace(overrides={"apply_spec_augment": False, "layerdrop": 0.0})
    tuned = asr.train("wav2vec2", wav2vec2.replace(model_def=unmasked), data, UPPER_LAYERS).last()
    with_trigram = asr.tune_scales(tuned, data.dev, BeamSearch(size=16, lm=lm.train_ngram("trigram", data, order=3)))

    systems = {
        "Whisper as it is": (whisper.out_model, Greedy()),
        "Whisper with LoRA": (adapted, Greedy()),
        "wav2vec 2.0, fine-tuned, with a trigram": (tuned, with_trigram),
    }
    results = {name: asr.recognize(model, data.tests, search, WORDS_ONLY) for name, (model, search) in systems.items()}
    asr.report("pretrained", results, data)
