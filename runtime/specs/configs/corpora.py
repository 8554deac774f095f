"""Configs of the tasks that make the shipped corpora."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from runtime.specs._types import Count, File, NonNegative, PositiveInt, SpecError
from runtime.specs.configs import Config

LibriSpeechPart: TypeAlias = Literal[
    "train-clean-100",
    "train-clean-360",
    "train-other-500",
    "dev-clean",
    "dev-other",
    "test-clean",
    "test-other",
    "train-clean-5",
]


class PrepareDigitsConfig(Config, task="prepare_digits", builds="runtime.tasks.prepare_digits:run"):
    """The task of `jobs.PrepareDigits`."""

    source: File | None = None
    """The dataset's archive or folder. Without one it is downloaded."""
    train_passes: PositiveInt
    dev_passes: PositiveInt
    output_dir: File
    """Gets the folders train, dev and test, each with a corpus.jsonl."""


class PreparePromptsConfig(Config, task="prepare_prompts", builds="runtime.tasks.prepare_prompts:run"):
    """The task of `jobs.PreparePrompts`."""

    source: File | None = None
    """The folder of the WAV files. Without one, that of Debian's package."""
    output_dir: File
    """Gets the folders train, dev and test, each with a corpus.jsonl."""


class SynthesizeCorpusConfig(Config, task="synthesize_corpus", builds="runtime.tasks.synthesize_corpus:run"):
    """The task of `jobs.SynthesizeCorpus`."""

    utterances: PositiveInt
    random_seed: Count
    speakers: PositiveInt
    snr: float
    word_lists: NonNegative
    output_file: File
    """The corpus. Its audio goes into the folder "audio" beside it."""
    word_times_file: File

    def validate(self) -> None:
        if self.word_lists > 1:
            raise SpecError(f"word_lists is a share of the utterances, from 0 to 1, not {self.word_lists}")


class SynthesizeTextConfig(Config, task="synthesize_text", builds="runtime.tasks.synthesize_text:run"):
    """The task of `jobs.SynthesizeText`."""

    sentences: PositiveInt
    random_seed: Count
    output_file: File


class FetchLibriSpeechConfig(Config, task="fetch_librispeech", builds="runtime.tasks.fetch_librispeech:run"):
    """The task of `jobs.FetchLibriSpeech`."""

    source: File | None = None
    """A folder with the parts, or with their archives. Without one they are downloaded."""
    parts: Sequence[LibriSpeechPart]
    output_dir: File


class FetchLibriSpeechTextConfig(
    Config, task="fetch_librispeech_text", builds="runtime.tasks.fetch_librispeech_text:run"
):
    """The task of `jobs.FetchLibriSpeechText`."""

    source: File | None = None
    output_file: File


class SplitTimitConfig(Config, task="split_timit", builds="runtime.tasks.split_timit:run"):
    """The task of `jobs.SplitTimit`."""

    source: File | None = None
    output_dir: File
    """Gets train.jsonl, dev.jsonl and test.jsonl."""
