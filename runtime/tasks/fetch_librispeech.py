"""Gathers parts of LibriSpeech in one folder."""

from pathlib import Path

from runtime.corpus.catalog.librispeech import fetch_part
from runtime.specs.configs.corpora import FetchLibriSpeechConfig


def run(config: FetchLibriSpeechConfig) -> None:
    for part in config.parts:
        fetch_part(part, Path(config.source) if config.source else None, Path(config.output_dir, part))
