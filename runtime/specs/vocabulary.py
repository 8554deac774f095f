"""How text becomes labels."""

from collections.abc import Sequence
from typing import Literal

from runtime.specs._base import Spec
from runtime.specs._types import File, SpecError


class Vocabulary(Spec, kind="vocabulary/1"):
    """The V labels of a model. The blank, or the end of a sentence, is class V and is not listed."""

    file: File
    """A label-to-index dict or one label per line; for SentencePiece, the model; for "byte_bpe", a tokenizer.json."""
    unit: Literal["word", "char", "sentencepiece", "bpe", "byte_bpe"]
    bpe_file: File | None = None
    """The merges of subword-nmt, for the unit "bpe"."""
    unknown_label: str | None = None
    """Stands for whatever is not listed. Without one, an unknown symbol is an error."""
    user_defined_symbols: Sequence[str] = ()
    """Labels such as "[noise]" that are never split."""

    def validate(self) -> None:
        if (self.unit == "bpe") != (self.bpe_file is not None):
            raise SpecError('Vocabulary takes a bpe_file if, and only if, its unit is "bpe"')
