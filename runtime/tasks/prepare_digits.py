"""Joins the recordings of the Free Spoken Digit Dataset into strings of digits."""

from pathlib import Path

from runtime.corpus.catalog import digits
from runtime.formats.corpus import write_corpus
from runtime.specs.configs.corpora import PrepareDigitsConfig


def run(config: PrepareDigitsConfig) -> None:
    recordings = digits.load_recordings(Path(config.source) if config.source else None, Path(config.output_dir))
    for part, passes in {"train": config.train_passes, "dev": config.dev_passes, "test": digits.TEST_PASSES}.items():
        folder = Path(config.output_dir, part)
        write_corpus(folder / "corpus.jsonl", digits.digit_strings(recordings, part, passes, folder / "audio"))
