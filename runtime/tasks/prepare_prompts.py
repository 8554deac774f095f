"""Splits the English prompts of Asterisk into train, dev and test."""

from pathlib import Path

from runtime.corpus.catalog.prompts import load_parts
from runtime.formats.corpus import write_corpus
from runtime.specs.configs.corpora import PreparePromptsConfig


def run(config: PreparePromptsConfig) -> None:
    for part, utterances in load_parts(Path(config.source) if config.source else None).items():
        write_corpus(Path(config.output_dir, part, "corpus.jsonl"), utterances)
