"""Jobs that make corpora. Each corpus is a file `corpus.jsonl`, which all other jobs take."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from jobs._base import RuntimeJob
from runtime.specs import SpecError, Vocabulary
from runtime.specs._types import Count, File, Fraction, NonNegative, PositiveInt
from runtime.specs.configs.corpora import (
    FetchLibriSpeechConfig,
    FetchLibriSpeechTextConfig,
    LibriSpeechPart,
    PrepareDigitsConfig,
    PreparePromptsConfig,
    SplitTimitConfig,
    SynthesizeCorpusConfig,
    SynthesizeTextConfig,
)
from runtime.specs.configs.import_corpus import CorpusFormat, ImportCorpusConfig, ManifestField, SplitCorpusConfig
from sisyphus import Task, gs, tk


class _OneSourcePerName(type(RuntimeJob)):  # type: ignore[misc]
    """Equal ids give one job. Two corpora of one name would thus silently become the first of them."""

    def __call__(cls, source: File, *positional: Any, **keywords: Any) -> Any:
        job = super().__call__(source, *positional, **keywords)
        first, second = (os.path.realpath(_as_path(each).get_path()) for each in (job.source, source))
        if first != second:
            raise SpecError(f"Both {first} and {second} are imported as {job.name!r}. Give each its own name.")
        return job


class ImportCorpus(RuntimeJob, kind="import-corpus/1", metaclass=_OneSourcePerName):
    """Reads a corpus in any format of docs/formats.md and checks all of it.

    The audio stays where it is, unless it lies in Parquet, Arrow or a gzipped tar: that is copied, still encoded.
    `out_corpus` is what all other jobs take. `out_statistics` has hours, speakers, languages, sample rates, words,
    characters and the share of unknown labels, and `out_histogram` the lengths. `out_problems` lists every problem
    with its file and line. `set_options(shards=16)` spreads the checks over array tasks, under the same id.
    """

    source: File
    """A manifest, an archive or a folder."""
    name: str | None = None
    """Stands in the id for `source` and `audio_root`, so ids are equal on every site. Other data need a new name."""
    audio_root: File | None = None
    """What relative names of audio files start from. By default, the manifest's folder."""
    columns: Mapping[ManifestField, str | None] | None = None
    """A manifest's columns or keys where their names are unusual, such as {"text": "normalised"}, or "segment.start"
    for a nested one. None says that there is no such column."""
    vocabulary: Vocabulary | None = None
    """Symbols that it lacks are problems, unless it has an unknown_label."""
    keep_empty: bool = False
    """Accept utterances without words: silence, or audio that is yet to be transcribed."""
    drop_faulty: bool = False
    """Leave out entries with problems, and list them in `out_problems`, instead of failing."""
    run_commands: bool = False
    """Run the shell commands that a Kaldi or Lhotse corpus has in place of files, once, and keep the audio that they
    print. Only for a source that you trust."""
    encoding: str | None = None
    """Of the source's text files, such as "cp1250". By default it is detected, and logged unless it is UTF-8."""
    format: CorpusFormat | None = None
    """By default it is recognised from the content, and logged."""
    files: str | None = None
    """Which Parquet, Arrow or tar files of a folder to read, such as "data/train-*"."""

    default_rqmt = {"cpu": 1, "mem": 2, "time": 4}
    watch_replaced_inputs = True  # or another file under the same `name` would silently give the old results

    @classmethod
    def hash(cls, parsed_args: dict[str, Any]) -> str:
        if parsed_args.get("name") is not None and _as_path(parsed_args["source"]).creator is None:
            parsed_args = {**parsed_args, "source": tk.Path("external"), "audio_root": None}
        return super().hash(parsed_args)

    def declare(self) -> None:
        self.out_corpus = self.output_path("corpus.jsonl")
        self.out_statistics = self.output_path("statistics.json")
        self.out_histogram = self.output_path("lengths.png")
        self.out_problems = self.output_path("problems.txt")
        self.config()  # checks the arguments

    def config(self) -> ImportCorpusConfig:
        return ImportCorpusConfig(
            source=_as_path(self.source).get_path(),  # never a cached copy: the corpus will point to files beside it
            audio_root=self.audio_root,
            columns=self.columns,
            vocabulary=self.vocabulary,
            keep_empty=self.keep_empty,
            drop_faulty=self.drop_faulty,
            run_commands=self.run_commands,
            encoding=self.encoding,
            format=self.format,
            files=self.files,
            output_dir=os.path.dirname(self.out_corpus.get_path()),
        )

    def tasks(self) -> Iterator[Task]:
        if (shards := self.options.get("shards", 1)) > 1:
            yield Task("list_entries", resume="list_entries", rqmt=self.rqmt)
            yield Task("check_shard", resume="check_shard", rqmt=self.rqmt, args=range(1, shards + 1))
        yield from super().tasks()

    def list_entries(self) -> None:
        self.launch(self.config().replace(step="list"), tk.Path(os.path.abspath("list.config.py")))

    def check_shard(self, shard: int) -> None:
        config = self.config().replace(step="check", shard=shard)
        self.launch(config, tk.Path(os.path.abspath(f"check.{shard}.config.py")))


class SplitCorpus(RuntimeJob, kind="split-corpus/1"):
    """Holds out parts of a corpus at random, as `out_dev` and `out_test`. The rest is `out_train`."""

    corpus: File
    dev: Fraction = 0.05
    """The least share of the utterances. With 0, that corpus is empty."""
    test: Fraction = 0.05
    by: Literal["tag", "recording", "speaker"] = "recording"
    """Utterances that agree in this stay together. With "speaker", the WER is that of unseen speakers."""
    seed: Count = 0

    mini_task = True

    def declare(self) -> None:
        self.out_train = self.output_path("train/corpus.jsonl")
        self.out_dev = self.output_path("dev/corpus.jsonl")
        self.out_test = self.output_path("test/corpus.jsonl")
        self.config()  # checks the arguments

    def config(self) -> SplitCorpusConfig:
        return SplitCorpusConfig(
            corpus=self.corpus,
            dev=self.dev,
            test=self.test,
            by=self.by,
            random_seed=self.seed,
            output_dir=os.path.dirname(self.out_config.get_path()),
        )


class PrepareAn4(RuntimeJob, kind="prepare-an4/1", builds="runtime.tasks.prepare_an4:run"):
    """AN4: 48 minutes of spelt names, numbers and addresses by 84 speakers, at 16 kHz, in lower case.

    It is downloaded, unless the setting AN4_PATH names its archive or folder. The id is the same either way.
    The test set is the official one, and dev is seven of the training speakers. `out_lexicon` is in CMUdict's format.
    """

    mini_task = True  # compute nodes often cannot download

    def declare(self) -> None:
        self.out_train = self.output_path("train/corpus.jsonl")
        self.out_dev = self.output_path("dev/corpus.jsonl")
        self.out_test = self.output_path("test/corpus.jsonl")
        self.out_lexicon = self.output_path("an4.dic")

    def task_arguments(self) -> dict[str, Any]:
        return super().task_arguments() | {"source": _local_copy("AN4_PATH")}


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


class PreparePrompts(RuntimeJob, kind="prepare-prompts/1"):
    """The English telephone prompts of Asterisk: 19 minutes of one speaker, at 8 kHz, in lower case.

    They come from Debian's packages, or from the folder in the setting ASTERISK_PROMPTS_PATH.
    No test sentence occurs in train or dev.
    """

    mini_task = True

    def declare(self) -> None:
        self.out_train, self.out_dev, self.out_test = (
            self.output_path(f"{part}/corpus.jsonl") for part in ("train", "dev", "test")
        )

    def config(self) -> PreparePromptsConfig:
        output_dir = os.path.dirname(self.out_config.get_path())
        return PreparePromptsConfig(source=_local_copy("ASTERISK_PROMPTS_PATH"), output_dir=output_dir)


class SynthesizeCorpus(RuntimeJob, kind="synthesize-corpus/1"):
    """Synthetic speech at 8 kHz: sentences of about two seconds, from a grammar of 48 words.

    `out_word_times` is a CTM file of the true word boundaries.
    """

    utterances: PositiveInt
    seed: Count
    """Corpora with different seeds share no speaker."""
    speakers: PositiveInt = 50
    """Voices differ in pitch, vocal tract and tempo."""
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


class FetchLibriSpeech(RuntimeJob, kind="fetch-librispeech/1"):
    """Gathers parts of LibriSpeech in `out_dir`, for ImportCorpus.

    They are downloaded, unless the setting LIBRISPEECH_PATH names a folder with the parts, which are then linked, or
    with their archives. The id is the same either way.
    """

    parts: Sequence[LibriSpeechPart]

    default_rqmt = {"cpu": 1, "mem": 1, "time": 48}
    mini_task = True

    def declare(self) -> None:
        self.out_dir = self.output_path("parts", directory=True)

    def config(self) -> FetchLibriSpeechConfig:
        return FetchLibriSpeechConfig(
            source=_local_copy("LIBRISPEECH_PATH"), parts=self.parts, output_dir=self.out_dir.get_path()
        )


class SplitLibriSpeechDev(
    RuntimeJob, kind="split-librispeech-dev/1", builds="runtime.corpus.catalog.librispeech:split_dev"
):
    """Dev and test sets from one part: in the order of their numbers, speakers go to dev and to test in turn.

    `out_dev` and `out_test` have every tenth utterance of their halves.
    """

    corpus: File
    """An imported part, such as dev-clean."""

    mini_task = True

    def declare(self) -> None:
        self.out_dev = self.output_path("dev/corpus.jsonl")
        self.out_test = self.output_path("test/corpus.jsonl")


class FetchLibriSpeechText(RuntimeJob, kind="fetch-librispeech-text/1"):
    """The 800 million words for language models: librispeech-lm-norm.txt.gz in LIBRISPEECH_PATH, or else downloaded."""

    default_rqmt = {"cpu": 1, "mem": 1, "time": 8}
    mini_task = True

    def declare(self) -> None:
        self.out_text = self.output_path("text.txt.gz")

    def config(self) -> FetchLibriSpeechTextConfig:
        return FetchLibriSpeechTextConfig(source=_local_copy("LIBRISPEECH_PATH"), output_file=self.out_text.get_path())


class SplitTimit(RuntimeJob, kind="split-timit/1"):
    """Manifests of the copy of TIMIT that the setting TIMIT_PATH names, for ImportCorpus. The words are 61 phones.

    These are the 462 training speakers, the usual 50 development speakers and the 24 of the core test set.
    """

    mini_task = True

    def declare(self) -> None:
        self.out_train = self.output_path("train.jsonl")
        self.out_dev = self.output_path("dev.jsonl")
        self.out_test = self.output_path("test.jsonl")

    def config(self) -> SplitTimitConfig:
        return SplitTimitConfig(
            source=_local_copy("TIMIT_PATH"), output_dir=os.path.dirname(self.out_config.get_path())
        )


def _local_copy(setting: str) -> str | None:
    """Where this site keeps a public corpus. The worker looks it up, so that it is no part of any id."""
    path = getattr(gs, setting, None)
    return os.path.abspath(os.path.join(gs.BASE_DIR, os.path.expanduser(str(path)))) if path else None


def _as_path(file: File) -> tk.Path:
    return file if isinstance(file, tk.Path) else tk.Path(os.fspath(file))
