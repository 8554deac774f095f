"""Fetch the CMU Pronouncing Dictionary."""

from pathlib import Path

from runtime.corpus.catalog import cmudict
from runtime.formats.lexicon import read_lexicon, write_lexicon
from runtime.text.lexicon import without_stress


def run(source: str | None, stress: bool, out_lexicon: Path) -> None:
    with cmudict.locate(Path(source) if source else None, out_lexicon.parent) as file:
        lexicon = read_lexicon(file)
    write_lexicon(out_lexicon, lexicon if stress else without_stress(lexicon))
