"""Estimate an n-gram model over words or over a vocabulary's labels."""

import logging
from collections.abc import Iterator

from runtime.errors import DataError
from runtime.formats.arpa import as_word, write_arpa
from runtime.formats.text import FilePath
from runtime.formats.transcripts import read_sentences
from runtime.progress import with_progress
from runtime.specs.configs.train_ngram import TrainNgramConfig
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.tokenizer import load_tokenizer

log = logging.getLogger(__name__)


def run(config: TrainNgramConfig) -> None:
    texts = with_progress(_sentences(config.text), "sentences")
    if config.vocabulary is None:
        arpa = estimate((text.split() for text in texts), config.order, prune=config.prune)
    else:
        tokenizer = load_tokenizer(config.vocabulary)
        words = [as_word(label) for label in tokenizer.labels]
        sentences = ([words[index] for index in tokenizer.encode(text)] for text in texts)
        arpa = estimate(sentences, config.order, words, config.prune)
    write_arpa(config.output_file, arpa)
    log.info("Wrote %s", ", ".join(f"{len(ngrams.tokens):,} {n}-grams" for n, ngrams in enumerate(arpa.ngrams, 1)))


def _sentences(file: FilePath) -> Iterator[str]:
    """Empty lines separate paragraphs, and are no sentences."""
    sentences = filter(str.strip, read_sentences(file))
    if (first := next(sentences, None)) is None:
        raise DataError(f"{file} holds no sentences to estimate a language model from.")
    yield first
    yield from sentences
