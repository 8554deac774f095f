"""How text becomes labels."""

from collections.abc import Sequence
from typing import Literal

from runtime.specs._base import Spec
from runtime.specs._types import File, SpecError


class Vocabulary(Spec, kind="vocabulary/1"):
    """The V labels of a model. The blank, or the end of a sentence, is class V and is not listed."""

    file: File
    """A label-to-index dict or one label per line; for SentencePiece, the model; for "byte_bpe", a tokenizer.json;
    for "phone", a pronunciation lexicon."""
    unit: Literal["word", "char", "sentencepiece", "bpe", "byte_bpe", "phone"]
    bpe_file: File | None = None
    """The merges of subword-nmt, for the unit "bpe"."""
    unknown_label: str | None = None
    """Stands for whatever is not listed. Without one, an unknown symbol is an error. For phones, it is a word of
    the lexicon, such as Kaldi's "<UNK>"."""
    user_defined_symbols: Sequence[str] = ()
    """Labels such as "[noise]" that are never split."""
    word_final: bool = False
    """For phones: each has a second label, such as "AH#", for the end of a word."""

    def validate(self) -> None:
        if (self.unit == "bpe") != (self.bpe_file is not None):
            raise SpecError('Vocabulary takes a bpe_file if, and only if, its unit is "bpe"')
        if self.word_final and self.unit != "phone":
            raise SpecError('Vocabulary.word_final is for the unit "phone"')
