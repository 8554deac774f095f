"""Jobs for speech experiments. Each writes a readable config and runs the runtime on it."""

from jobs.text import BuildVocabulary, CorpusText

__all__ = [
    "BuildVocabulary",
    "CorpusText",
]
