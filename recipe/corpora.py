"""Corpora, each with its splits and its vocabulary."""

from jobs import (
    BuildVocabulary,
    CorpusText,
    FetchLibriSpeech,
    FetchLibriSpeechText,
    ImportCorpus,
    PrepareAn4,
    PrepareDigits,
    PreparePrompts,
    SplitLibriSpeechDev,
    SplitTimit,
    SynthesizeCorpus,
    SynthesizeText,
)
from jobs.wiring.corpora import Data, Source, own_data
from runtime.specs import Normalization
from sisyphus import tk

__all__ = [
    "TIMIT_39_PHONES",
    "Data",
    "Source",
    "an4",
    "digits",
    "librispeech",
    "mini_librispeech",
    "own_data",
    "prompts",
    "synthetic",
    "timit",
]

TIMIT_39_PHONES = Normalization(
    word_map={
        **{"ao": "aa", "ax": "ah", "ax-h": "ah", "axr": "er", "ix": "ih", "ux": "uw"},
        **{"el": "l", "em": "m", "en": "n", "nx": "n", "eng": "ng", "hv": "hh", "zh": "sh"},
        **dict.fromkeys(["bcl", "dcl", "gcl", "kcl", "pcl", "tcl", "epi", "pau", "h#"], "sil"),
        "q": "",
    }
)
"""The folding of Lee and Hon (1989), on which results for TIMIT are scored."""

_LIBRISPEECH_CREDIT = "LibriSpeech, by Vassil Panayotov, Guoguo Chen, Daniel Povey and Sanjeev Khudanpur, CC BY 4.0."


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


def prompts() -> Data:
    """Telephone prompts with an open vocabulary, from Debian's packages or the setting ASTERISK_PROMPTS_PATH."""
    corpus = PreparePrompts()
    text = CorpusText(corpus.out_train).out_text
    return Data(
        name="prompts",
        train=corpus.out_train,
        dev=corpus.out_dev,
        tests={"test": corpus.out_test},
        text=text,
        vocabulary=BuildVocabulary(text, "char").out_vocabulary,
        description="Telephone prompts by one speaker, at 8 kHz. No test sentence occurs in training or dev.",
        credit="Asterisk core sounds, recorded by Allison Smith, CC BY-SA 3.0.",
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


def an4() -> Data:
    """Spelt names, numbers and addresses. They are downloaded, unless the setting AN4_PATH names a copy."""
    corpus = PrepareAn4()
    text = CorpusText(corpus.out_train).out_text
    return Data(
        name="an4",
        train=corpus.out_train,
        dev=corpus.out_dev,
        tests={"test": corpus.out_test},
        text=text,
        vocabulary=BuildVocabulary(text, "char").out_vocabulary,
        description="Spelt names, numbers and addresses. No test speaker occurs in training or dev.",
        credit="The AN4 census database, by Carnegie Mellon University, under its BSD-like licence.",
    )


def librispeech(bpe_size: int) -> Data:
    """960 hours of read books. They are downloaded (60 GB), unless the setting LIBRISPEECH_PATH names a copy."""
    parts = FetchLibriSpeech(["train-clean-100", "train-clean-360", "train-other-500"]).out_dir
    train = ImportCorpus(parts).out_corpus
    tests: dict[str, tk.Path] = {
        part: ImportCorpus(FetchLibriSpeech([part]).out_dir).out_corpus
        for part in ("dev-clean", "dev-other", "test-clean", "test-other")
    }
    return Data(
        name="librispeech",
        train=train,
        dev=tests["dev-other"],
        tests=tests,
        text=FetchLibriSpeechText().out_text,
        vocabulary=BuildVocabulary(CorpusText(train).out_text, "bpe", bpe_size, unknown_label="<unk>").out_vocabulary,
        description="Read English books. Checkpoints and scales are chosen on dev-other.",
        credit=_LIBRISPEECH_CREDIT,
    )


def mini_librispeech() -> Data:
    """Five hours of read books. They are downloaded (0.7 GB), unless the setting LIBRISPEECH_PATH names a copy."""
    train = ImportCorpus(FetchLibriSpeech(["train-clean-5"]).out_dir).out_corpus
    split = SplitLibriSpeechDev(ImportCorpus(FetchLibriSpeech(["dev-clean"]).out_dir).out_corpus)
    text = CorpusText(train).out_text
    return Data(
        name="mini_librispeech",
        train=train,
        dev=split.out_dev,
        tests={"test": split.out_test},
        text=text,
        vocabulary=BuildVocabulary(text, "char").out_vocabulary,
        description="Read English books. Dev and test are samples of different speakers of dev-clean.",
        credit=_LIBRISPEECH_CREDIT,
    )


def timit() -> Data:
    """Read sentences, labelled with 61 phones. The setting TIMIT_PATH names your licensed copy."""
    split = SplitTimit()
    train, dev, test = (ImportCorpus(part).out_corpus for part in (split.out_train, split.out_dev, split.out_test))
    text = CorpusText(train).out_text
    return Data(
        name="timit",
        train=train,
        dev=dev,
        tests={"dev": dev, "core-test": test},
        text=text,
        vocabulary=BuildVocabulary(text, "word").out_vocabulary,
        description="The words here are phones, folded from 61 to 39, so each WER is a phone error rate.",
        credit="TIMIT Acoustic-Phonetic Continuous Speech Corpus, by John S. Garofolo and others, LDC93S1.",
    )
