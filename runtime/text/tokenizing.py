"""A whole text, sentence by sentence, as labels."""

from collections.abc import Iterator

import numpy as np

from runtime.errors import DataError
from runtime.formats.text import FilePath
from runtime.formats.tokenized_text import label_type
from runtime.formats.transcripts import read_sentences
from runtime.progress import with_progress
from runtime.text.tokenizer import Tokenizer

_CACHED_WORDS = 1 << 21


def tokenize(path: FilePath, tokenizer: Tokenizer) -> Iterator[tuple[int, bytes]]:
    """The number and the labels, in `label_type`, of each line or transcript that is not empty."""
    cache = _WordCache(tokenizer)
    by_word = tokenizer.unit in ("word", "bpe")  # in these units, no label depends on a neighbouring word
    for number, line in enumerate(with_progress(read_sentences(path), "lines tokenised"), 1):
        if words := line.split():
            try:
                yield number, b"".join(map(cache.__getitem__, words)) if by_word else cache.encode(line)
            except DataError as error:
                raise DataError(f"{path}, line {number}: {error}") from None


class _WordCache(dict[str, bytes]):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._type = tokenizer, label_type(len(tokenizer))

    def encode(self, text: str) -> bytes:
        return np.array(self._tokenizer.encode(text), self._type).tobytes()

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        labels = self[word] = self.encode(word)
        return labels
