"""Looking words up in a pronunciation lexicon, and their pronunciations as a model's labels."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from runtime.errors import abridged
from runtime.formats.lexicon import Phones, Pronunciations

WORD_FINAL = "#"  # after a phone, as RASR's setups mark it

Variants = Sequence[tuple[Sequence[int], float]]
"""The ways to say one word: labels, and a cost as a negative natural log."""


class Lexicon:
    """Numbered words. One that is not listed as it is written is looked up in any case."""

    def __init__(self, pronunciations: Pronunciations) -> None:
        self.pronunciations, self.words = pronunciations, list(pronunciations)
        self._indices = {word: index for index, word in enumerate(self.words)}

    @classmethod
    def from_text(cls, text: str) -> Self:
        pronunciations: Pronunciations = {}
        for line in text.split("\n"):
            word, cost, *phones = line.split(" ")
            pronunciations.setdefault(word, {})[tuple(phones)] = float(cost)
        return cls(pronunciations)

    def as_text(self) -> str:
        """One string, since torch takes seconds to read many small ones from a checkpoint."""
        entries = ((word, *variant) for word, variants in self.pronunciations.items() for variant in variants.items())
        return "\n".join(" ".join([word, repr(cost), *phones]) for word, phones, cost in entries)

    def index(self, word: str) -> int | None:
        index = self._indices.get(word)
        return self._folded.get(word.casefold()) if index is None else index

    def variants(self, index: int) -> dict[Phones, float]:
        return self.pronunciations[self.words[index]]

    def labels(self, word_final: bool) -> list[str]:
        """The phones. With `word_final`, each is followed by its form at the end of a word."""
        phones = sorted({phone for variants in self.pronunciations.values() for each in variants for phone in each})
        return list(dict.fromkeys(label for phone in phones for label in (phone, *mark_end((phone,), word_final))))

    @functools.cached_property
    def _folded(self) -> dict[str, int]:
        return {word.casefold(): index for word, index in reversed(self._indices.items())}


def mark_end(phones: Phones, word_final: bool) -> Phones:
    return (*phones[:-1], phones[-1].removesuffix(WORD_FINAL) + WORD_FINAL) if word_final else phones


def as_labels(variants: Mapping[Phones, float], indices: Mapping[str, int], word_final: bool) -> Variants:
    """Those of `variants` whose phones all have an index."""
    marked = ((mark_end(phones, word_final), cost) for phones, cost in variants.items())
    return [([indices[x] for x in phones], cost) for phones, cost in marked if all(x in indices for x in phones)]


def without_stress(pronunciations: Pronunciations) -> Pronunciations:
    """AH0 and AH1 become AH. Variants that are then the same are merged."""
    plain: Pronunciations = {word: {} for word in pronunciations}
    for word, variants in pronunciations.items():
        for phones, cost in variants.items():
            stripped = tuple([phone.rstrip("012") or phone for phone in phones])
            plain[word][stripped] = min(cost, plain[word].get(stripped, cost))
    return plain


def describe_missing(missing: Iterable[str] | Counter[str]) -> str:
    """For a message: "2 words: 'foo' (3 times), 'bar'"."""
    counts = Counter(missing)
    named = (repr(word[:40]) + (f" ({count:,} times)" if count > 1 else "") for word, count in counts.most_common())
    return f"{len(counts):,} word{'s' * (len(counts) != 1)}: {abridged(named)}"
