"""Derive a vocabulary from text."""

import logging
from collections.abc import Sequence

from runtime.formats.transcripts import read_sentences
from runtime.specs.configs.text import BuildVocabularyConfig
from runtime.text.tokenizer import load_tokenizer
from runtime.text.vocabulary_building import build_vocabulary

log = logging.getLogger(__name__)


def run(config: BuildVocabularyConfig) -> None:
    files = config.text if isinstance(config.text, Sequence) else [config.text]
    build_vocabulary((line for file in files for line in read_sentences(file)), config.vocabulary, config.size)
    log.info("The vocabulary has %d labels.", len(load_tokenizer(config.vocabulary)))
