"""Configs of the tasks that import and split a corpus."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from runtime.specs._types import Count, File, Fraction, PositiveInt, SpecError
from runtime.specs.configs import Config, Unhashed
from runtime.specs.vocabulary import Vocabulary

ManifestField: TypeAlias = Literal[
    "audio", "text", "tag", "start", "end", "duration", "channel", "speaker", "recording", "language"
]
CorpusFormat: TypeAlias = Literal[
    "csv", "json", "folder", "kaldi", "lhotse", "speechbrain", "parquet", "arrow", "webdataset", "bliss", "oggzip"
]


def check_encoding(name: str | None) -> None:
    try:
        "a".encode("utf-8" if name is None else name)
    except LookupError:
        raise SpecError(f'There is no encoding {name!r}. Use a name such as "cp1250"') from None


class ImportCorpusConfig(Config, task="import_corpus", builds="runtime.tasks.import_corpus:run"):
    """Reads a corpus in any known format, checks it, and writes it as a prepared corpus. See `jobs.ImportCorpus`."""

    source: File
    audio_root: File | None = None
    columns: Mapping[ManifestField, str | None] | None = None
    vocabulary: Vocabulary | None = None
    keep_empty: bool = False
    drop_faulty: bool = False
    run_commands: bool = False
    encoding: str | None = None
    format: CorpusFormat | None = None
    files: str | None = None
    output_dir: File
    """Gets corpus.jsonl, statistics.json, lengths.png and problems.txt."""
    shards: Unhashed[PositiveInt] = 1
    """How many array tasks check the audio files."""
    step: Literal["list", "check", "finish"] = "finish"
    """The last step also does whatever the others have not done."""
    shard: PositiveInt = 1
    """Which share the step "check" takes, counted from 1."""

    def validate(self) -> None:
        check_encoding(self.encoding)


class SplitCorpusConfig(Config, task="split_corpus", builds="runtime.tasks.split_corpus:run"):
    """Divides a corpus at random. See `jobs.SplitCorpus`."""

    corpus: File
    dev: Fraction
    test: Fraction
    by: Literal["tag", "recording", "speaker"]
    random_seed: Count
    output_dir: File
    """Gets the folders train, dev and test."""

    def validate(self) -> None:
        if self.dev + self.test >= 1:
            raise SpecError(f"The shares dev={self.dev} and test={self.test} leave nothing to train on")
