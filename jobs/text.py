"""Jobs for text and vocabularies."""

from collections.abc import Sequence
from typing import Literal

from jobs._base import RuntimeJob
from runtime.specs import SpecError, Vocabulary
from runtime.specs._types import File, PositiveInt
from runtime.specs.configs.text import BuildVocabularyConfig, CorpusTextConfig

_VOCABULARY_FILES = {"word": "vocab.txt", "char": "vocab.txt", "bpe": "bpe.vocab", "sentencepiece": "spm_out.model"}


class CorpusText(RuntimeJob, kind="corpus-text/1"):
    """The transcripts of a corpus, one per line, as `out_text`."""

    corpus: File

    mini_task = True

    def declare(self) -> None:
        self.out_text = self.output_path("corpus.txt")

    def config(self) -> CorpusTextConfig:
        return CorpusTextConfig(corpus=self.corpus, output_file=self.out_text)


class BuildVocabulary(RuntimeJob, kind="build-vocabulary/1"):
    """Derives labels from text. `out_vocabulary` is a `Vocabulary`."""

    text: File | Sequence[File]
    """One sentence per line, plain or gzipped; or a corpus."""
    unit: Literal["word", "char", "sentencepiece", "bpe"]
    size: PositiveInt | None = None
    """The largest number of labels; for "bpe", the number of merges. Words and characters need no limit."""
    unknown_label: str | None = None
    """Stands for what is not listed. It is "<unk>" if none is named and `size` limits words or characters."""
    user_defined_symbols: Sequence[str] = ()
    """Labels such as "[noise]" that are always listed and never split."""

    def declare(self) -> None:
        has_subwords = self.unit in ("sentencepiece", "bpe")
        if has_subwords and self.size is None:
            raise SpecError(f"BuildVocabulary needs a size for the unit {self.unit!r}, such as size=1000")
        may_drop_labels = not has_subwords and self.size is not None
        self.out_file = self.output_path(_VOCABULARY_FILES[self.unit])
        self.out_bpe_file = self.output_path("bpe.codes") if self.unit == "bpe" else None
        self.out_vocabulary = Vocabulary(
            file=self.out_file,
            unit=self.unit,
            bpe_file=self.out_bpe_file,
            unknown_label=self.unknown_label or ("<unk>" if may_drop_labels else None),
            user_defined_symbols=self.user_defined_symbols,
        )

    def config(self) -> BuildVocabularyConfig:
        return BuildVocabularyConfig(text=self.text, size=self.size, vocabulary=self.out_vocabulary)


class TokenizeText(RuntimeJob, kind="tokenize-text/1", builds="runtime.tasks.tokenize_text:run"):
    """The labels of a text as `out_labels`, which a training takes in its place and maps into memory.

    Train adds this job itself for a language model, which changes neither its id nor its result. For a model that is
    a Ref, pass `out_labels` yourself. A label takes two bytes (four with over 65,536 labels), and a sentence 16.
    """

    text: File
    """One sentence per line, plain or gzipped; or a corpus."""
    vocabulary: Vocabulary

    default_rqmt = {"cpu": 1, "mem": 4, "time": 8}

    def declare(self) -> None:
        self.out_labels = self.output_path("labels.bin")
