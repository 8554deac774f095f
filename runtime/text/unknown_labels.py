"""How much of a text a vocabulary turns into its unknown label."""

import logging
from collections import Counter

from runtime.errors import DataError, abridged
from runtime.text.tokenizer import Tokenizer

NOTABLE_SHARE = 0.01
ABSURD_SHARE = 0.5

log = logging.getLogger(__name__)


class UnknownLabels:
    """Counts labels as transcripts pass by. Those that only separate words are left out, as they are always known."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._symbols: Counter[str] = Counter()

    def add(self, text: str) -> None:
        self._symbols.update(self._tokenizer.split(text))

    @property
    def share(self) -> float:
        separators = {label for label, spelling in self._spellings().items() if spelling.isspace()}
        total = sum(count for symbol, count in self._symbols.items() if symbol not in separators)
        return self._unknown().total() / max(total, 1)

    def report(self, name: str, refuse: bool = False) -> None:
        """Log the share, if there is any. With `refuse`, an absurd one is an error."""
        if not (share := self.share):
            return
        examples = abridged(repr(symbol[:40]) for symbol, _ in self._unknown().most_common())
        finding = f"In {name}, {share:.2%} of the labels are unknown to the vocabulary: {examples}."
        remedy = "Check that the transcripts have the vocabulary's case and script, or build a vocabulary from them."
        if refuse and share > ABSURD_SHARE:
            raise DataError(f"{finding} {remedy}")
        if share > NOTABLE_SHARE:
            log.warning("%s %s", finding, remedy)
        else:
            log.info("%s", finding)

    def _spellings(self) -> dict[str, str]:
        return dict(zip(self._tokenizer.labels, self._tokenizer.spellings, strict=True))

    def _unknown(self) -> Counter[str]:
        index_of, unknown_index = self._tokenizer.index_of, self._tokenizer.unknown_index
        return Counter({symbol: count for symbol, count in self._symbols.items() if index_of(symbol) == unknown_index})
