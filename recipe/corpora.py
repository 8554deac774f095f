"""Corpora, each with its splits and its vocabulary."""

import dataclasses

from jobs import BuildVocabulary, CorpusText, PrepareDigits, SynthesizeCorpus, SynthesizeText
from runtime.specs import Vocabulary
from sisyphus import tk


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    name: str
    train: tk.Path
    dev: tk.Path
    """Every choice is made on this: the checkpoint, and the scales."""
    tests: dict[str, tk.Path]
    text: tk.Path
    """For language models, one sentence per line."""
    vocabulary: Vocabulary
    description: str = ""
    credit: str = ""


def synthetic() -> Data:
    """Synthetic speech that needs no download.

    The training set holds unrelated words, so the grammar of the dev and test sentences is known to an LM alone.
    """
    text = SynthesizeText(sentences=5000, seed=4).out_text
    return Data(
        name="synthetic",
        train=SynthesizeCorpus(utterances=1500, seed=1, word_lists=1).out_corpus,
        dev=SynthesizeCorpus(utterances=200, seed=2).out_corpus,
        tests={"synthetic-test": SynthesizeCorpus(utterances=300, seed=3).out_corpus},
        text=text,
        vocabulary=BuildVocabulary(text, "word").out_vocabulary,
        description="Synthetic speech from a formant synthesiser. These figures say nothing about human speech.",
    )


def digits() -> Data:
    """Strings of digits spoken by six people. They are downloaded, unless the setting FSDD_PATH names a copy."""
    corpus = PrepareDigits(train_passes=8)
    text = CorpusText(corpus.out_train).out_text
    return Data(
        name="digits",
        train=corpus.out_train,
        dev=corpus.out_dev,
        tests={"test": corpus.out_test},
        text=text,
        vocabulary=BuildVocabulary(text, "word").out_vocabulary,
        description="Strings of one to seven digits by six speakers. No test recording occurs in training or dev.",
        credit="Free Spoken Digit Dataset v1.0.10, by Zohar Jackson and contributors, CC BY-SA 4.0.",
    )
