"""The words of a prepared corpus, or of a plainer file that stands in for one."""

from collections.abc import Iterator

from runtime.formats.corpus import Corpus, is_corpus
from runtime.formats.search_output import read_best
from runtime.formats.text import FilePath, read_lines


def read_transcripts(path: FilePath) -> dict[str, str]:
    """Words by tag, from a corpus or a 1-best file."""
    return {utterance.tag: utterance.text for utterance in Corpus(path)} if is_corpus(path) else read_best(path)


def read_sentences(path: FilePath, encoding: str | None = None) -> Iterator[str]:
    """The transcripts of a corpus, or the lines of a text file."""
    return (utterance.text for utterance in Corpus(path)) if is_corpus(path) else read_lines(path, encoding)
