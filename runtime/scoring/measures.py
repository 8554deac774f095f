"""What an error rate is called, which depends on whether characters were scored as words."""

from typing import NamedTuple


class Measure(NamedTuple):
    abbreviation: str
    title: str  # in the plural
    unit: str  # of the references


WORDS = Measure("WER", "Word error rates", "word")
CHARACTERS = Measure("CER", "Character error rates", "character")
MIXED = Measure("MER", "Mixed error rates", "token")
SEVERAL = Measure("error rate", "Error rates", "token")  # of results that differ in their measure


def measure_of(split_characters: bool, tokens: int, characters: int | None) -> Measure:
    """`tokens` and `characters` count the references. Words in scripts with spaces are never split."""
    if not split_characters:
        return WORDS
    return CHARACTERS if tokens == characters else MIXED
