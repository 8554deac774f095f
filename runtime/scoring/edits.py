"""What is aligned, what an alignment consists of, and the costs that NIST's sclite gives its parts.

This is not the Levenshtein alignment. sclite weighs a substitution 4 and an insertion or deletion 3, so now and then
it accepts an error more in return for a correct word more. Its order of breaking ties decides counts as well: going
back from the end, it prefers pairing to inserting, and inserting to deleting.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runtime.errors import DataError

CORRECT, SUBSTITUTION, DELETION, INSERTION = "C", "S", "D", "I"

SUBSTITUTION_COST = 4
GAP_COST = 3
OPTIONAL_GAP_COST = 2
EMPTY_CHOICE_COST = 0.001  # sclite adds costs in single precision, and how this one is rounded can decide a tie


@dataclass(frozen=True)
class OptionalWord:
    """A word that counts as correct when the other side leaves it out."""

    word: str


@dataclass(frozen=True)
class Alternatives:
    """A stretch with several wordings, of which the best counts. One of them may be empty."""

    choices: tuple[tuple["Token", ...], ...]


Token = str | OptionalWord | Alternatives


class Edit(NamedTuple):
    """One column of an alignment. The side that has no word there is empty."""

    kind: str
    reference: str
    hypothesis: str


class Columns(NamedTuple):
    """A whole alignment as three strings, since an object for each word would cost more than the aligning."""

    kinds: str  # a letter for each column
    said: str  # the reference's word of each column, empty ones too, joined by spaces
    heard: str  # the same of the hypothesis

    @classmethod
    def of(cls, edits: Sequence[Sequence[str]]) -> "Columns":
        kinds, said, heard = zip(*edits, strict=True) if edits else ((), (), ())
        return cls("".join(kinds), " ".join(said), " ".join(heard))

    def edits(self) -> list[Edit]:
        return list(map(Edit, self.kinds, self.said.split(" "), self.heard.split(" ")))

    def errors(self) -> list[tuple[int, str, str, str]]:
        """The position, the kind and the two words of each column that is not correct."""
        said, heard = self.said.split(" "), self.heard.split(" ")
        return [(at, kind, said[at], heard[at]) for at, kind in enumerate(self.kinds) if kind != CORRECT]


class TooLongError(DataError):
    """The table of an alignment would be too large."""


def check_size(reference_length: int, hypothesis_length: int, max_cells: int) -> None:
    if reference_length * hypothesis_length > max_cells:
        raise TooLongError(
            f"{reference_length:,} against {hypothesis_length:,} words are too many to align at once. "
            "Cut the recording into segments."
        )
