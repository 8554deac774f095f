"""Splits AN4 into train, dev and test."""

from pathlib import Path

from runtime.corpus.catalog import an4
from runtime.formats.atomic import write_text
from runtime.formats.corpus import write_corpus


def run(source: str | None, out_train: Path, out_dev: Path, out_test: Path, out_lexicon: Path) -> None:
    with an4.locate(Path(source) if source else None, out_lexicon.parent) as top:
        for part, file in {"train": out_train, "dev": out_dev, "test": out_test}.items():
            write_corpus(file, an4.utterances(top, part, file.with_name("audio")))
        write_text(out_lexicon, an4.lexicon(top))
