"""Finds or downloads the text that comes with LibriSpeech for language models."""

from pathlib import Path

from runtime.corpus.catalog.librispeech import fetch_text
from runtime.specs.configs.corpora import FetchLibriSpeechTextConfig


def run(config: FetchLibriSpeechTextConfig) -> None:
    fetch_text(Path(config.source) if config.source else None, Path(config.output_file))
