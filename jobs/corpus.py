"""Jobs that make corpora. Each corpus is a file `corpus.jsonl`, which all other jobs take."""

import os

from jobs._base import RuntimeJob
from runtime.specs._types import Count, NonNegative, PositiveInt
from runtime.specs.configs.corpora import PrepareDigitsConfig, SynthesizeCorpusConfig, SynthesizeTextConfig
from sisyphus import gs


class PrepareDigits(RuntimeJob, kind="prepare-digits/1"):
    """Strings of one to seven digits, joined from the Free Spoken Digit Dataset, at 8 kHz.

    The dataset is downloaded, unless the setting FSDD_PATH names its archive or folder. The id is the same either way.
    The test set has 1,500 words.
    """

    train_passes: PositiveInt = 4
    """How often each recording is used, each time in other company. A pass has 2,520 words."""
    dev_passes: PositiveInt = 5
    """A pass has 180 words."""

    mini_task = True  # compute nodes often cannot download

    def declare(self) -> None:
        self.out_train = self.output_path("train/corpus.jsonl")
        self.out_dev = self.output_path("dev/corpus.jsonl")
        self.out_test = self.output_path("test/corpus.jsonl")

    def config(self) -> PrepareDigitsConfig:
        return PrepareDigitsConfig(
            source=_local_copy("FSDD_PATH"),
            train_passes=self.train_passes,
            dev_passes=self.dev_passes,
            output_dir=os.path.dirname(self.out_config.get_path()),
        )


class SynthesizeCorpus(RuntimeJob, kind="synthesize-corpus/1"):
    """Synthetic speech at 8 kHz: sentences of about two seconds, from a grammar of 48 words."""

    utterances: PositiveInt
    seed: Count
    """Corpora with different seeds share no speaker."""
    speakers: PositiveInt = 50
    snr: float = 15.0
    """The mean signal-to-noise ratio in decibels. Utterances lie up to 8 above or below it."""
    word_lists: NonNegative = 0.0
    """The share of utterances that are unrelated words. A model trained on these alone cannot learn the grammar."""

    def declare(self) -> None:
        self.out_corpus = self.output_path("corpus.jsonl")
        self.out_word_times = self.output_path("word_times.ctm")
        self.config()  # checks the arguments

    def config(self) -> SynthesizeCorpusConfig:
        return SynthesizeCorpusConfig(
            utterances=self.utterances,
            random_seed=self.seed,
            speakers=self.speakers,
            snr=self.snr,
            word_lists=self.word_lists,
            output_file=self.out_corpus.get_path(),
            word_times_file=self.out_word_times.get_path(),
        )


class SynthesizeText(RuntimeJob, kind="synthesize-text/1"):
    """Sentences of the grammar of `SynthesizeCorpus`, one a line, for a language model."""

    sentences: PositiveInt
    seed: Count

    mini_task = True

    def declare(self) -> None:
        self.out_text = self.output_path("text.txt")

    def config(self) -> SynthesizeTextConfig:
        return SynthesizeTextConfig(
            sentences=self.sentences, random_seed=self.seed, output_file=self.out_text.get_path()
        )


def _local_copy(setting: str) -> str | None:
    """Where this site keeps a public corpus. The worker looks it up, so that it is no part of any id."""
    path = getattr(gs, setting, None)
    return os.path.abspath(os.path.join(gs.BASE_DIR, os.path.expanduser(str(path)))) if path else None
