"""Configs of the tasks for text and vocabularies."""

from collections.abc import Sequence

from runtime.specs._types import File, PositiveInt
from runtime.specs.configs import Config
from runtime.specs.vocabulary import Vocabulary


class CorpusTextConfig(Config, task="corpus_text", builds="runtime.tasks.corpus_text:run"):
    """Writes the transcripts of a corpus, one per line."""

    corpus: File
    output_file: File


class BuildVocabularyConfig(Config, task="build_vocabulary", builds="runtime.tasks.build_vocabulary:run"):
    """Writes the files that `vocabulary` names."""

    text: File | Sequence[File]
    size: PositiveInt | None = None
    vocabulary: Vocabulary
