"""A pretrained wav2vec 2.0 on human speech with an open vocabulary: alone, with an n-gram, and rescored by GPT-2.

Needs the extra `hf`, 900 MB of downloads, and Debian's asterisk-core-sounds-en and asterisk-core-sounds-en-wav.
The prompts were recorded by Allison Smith (CC BY-SA 3.0).
"""

from jobs import ImportCtcModel
from recipe import asr, corpora, lm
from runtime.specs import BeamSearch, CausalLm, Greedy, HuggingFace


def py() -> None:
    data = corpora.prompts()
    model = ImportCtcModel(HuggingFace(name="facebook/wav2vec2-base-960h"), lowercase=True).out_model
    # The trigram lacks many of the words in dev, so spelling a new one must come cheaper than by default.
    trigram = lm.train_ngram("trigram", data, order=3).replace(unknown_penalty=1)
    fused = asr.tune_scales(model, data.dev, BeamSearch(size=32, lm=trigram))
    gpt2 = CausalLm(source=HuggingFace(name="openai-community/gpt2"), case="sentence", ending=".")

    results = {
        "greedy": asr.recognize(model, data.tests, Greedy()),
        "trigram": asr.recognize(model, data.tests, fused),
        "trigram + GPT-2 rescoring": asr.rescore(model, data, fused, gpt2),
    }
    asr.report("prompts", results, data)
