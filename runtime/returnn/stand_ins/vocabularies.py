"""The classes that a vocabulary dict can name."""

from typing import Any

from runtime.formats.text import FilePath
from runtime.frontend.vocab import Vocab
from runtime.returnn.extern_data import parse_labels


class Vocabulary(Vocab):
    def __init__(self, vocab_file: FilePath | None = None, **options: Any) -> None:
        name = next(cls.__name__ for cls in type(self).__mro__ if cls.__module__ == __name__)
        file = {} if vocab_file is None else {"vocab_file": vocab_file}
        super().__init__(parse_labels({"class": name, **file, **options}, name))
        self.vocab, self.unknown_label = self._indices, self.spec.vocabulary.unknown_label

    @classmethod
    def create_vocab(cls, **options: Any) -> "Vocabulary":
        is_bpe = cls is Vocabulary and "bpe_file" in options and "class" not in options
        return BytePairEncoding(**options) if is_bpe else cls(**options)


class BytePairEncoding(Vocabulary):
    def __init__(self, vocab_file: FilePath, bpe_file: FilePath, **options: Any) -> None:
        super().__init__(vocab_file, bpe_file=bpe_file, **options)


class CharacterTargets(Vocabulary):
    pass


class SentencePieces(Vocabulary):
    pass
