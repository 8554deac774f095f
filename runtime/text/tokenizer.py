"""Text to labels and back, in words, characters, phones, SentencePiece pieces, or BPE over characters or bytes.

A vocabulary holds neither blank nor end of sentence. Models have `len(tokenizer) + 1` classes, the last being that.
"""

import base64
import functools
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from runtime.errors import DataError, abridged
from runtime.formats.lexicon import read_lexicon
from runtime.formats.text import clean_transcript, composed
from runtime.formats.vocabulary import read_merges, read_vocabulary
from runtime.specs import Vocabulary
from runtime.text.bpe import CONTINUATION, BpeSplitter
from runtime.text.byte_bpe import ByteBpe, read_byte_bpe
from runtime.text.lexicon import Lexicon, Variants, as_labels, describe_missing, mark_end

SPACE_LABELS = (" ", "<space>", "▁", "|")  # the first that a character vocabulary has stands between words
UNKNOWN_WORD = re.compile("<unk>", re.IGNORECASE)  # what transcribers write for a word that they cannot make out


class Tokenizer:
    """What all units share. Make one with `load_tokenizer`, `Tokenizer.from_labels` or `Tokenizer.from_state`."""

    phones: "Phones | None" = None
    """The tokenizer itself, if its labels come from a lexicon."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self._state = dict(state)
        self.unit: str = state["unit"]
        indices: dict[str, int] = state["indices"]
        printed = {index: label for label, index in sorted(indices.items())}  # of equals, the last in sort order
        self.labels: list[str] = [printed[index] for index in range(len(printed))]
        self._indices = {composed(label): index for label, index in indices.items()} | indices
        self._whole_symbols: list[str] = state.get("user_defined_symbols", [])
        unknown_label = state.get("unknown_label")
        if unknown_label is not None and unknown_label not in self._indices:
            raise DataError(f"The unknown_label {unknown_label!r} is not in the vocabulary. Name one that is, or None.")
        self.unknown_index: int | None = None if unknown_label is None else self._indices[unknown_label]

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "Tokenizer":
        """The tokenizer whose `state()` this is."""
        return _UNITS[state["unit"]](state)

    @staticmethod
    def from_labels(labels: Iterable[str], unit: str = "word", unknown_label: str | None = None) -> "Tokenizer":
        """A word or character tokenizer without a file."""
        indices = {label: index for index, label in enumerate(labels)}
        return Tokenizer.from_state({"unit": unit, "indices": indices, "unknown_label": unknown_label})

    def state(self) -> dict[str, Any]:
        """Everything that defines this tokenizer, as JSON-like data for a checkpoint to carry."""
        return dict(self._state)

    def __reduce__(self) -> tuple[Callable[..., "Tokenizer"], tuple[dict[str, Any]]]:
        return Tokenizer.from_state, (self._state,)

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers exactly when every index means the same to both."""
        return hashlib.sha256(json.dumps([self.unit, self.labels]).encode()).hexdigest()[:16]

    @functools.cached_property
    def spellings(self) -> list[str]:
        """Each label as it is written in text, with a space on each side where it marks a word boundary.

        So a word is " the ", a SentencePiece piece " th" or "e", a BPE piece "th" or "e ", a character "t" or " ".
        """
        return [self._spell(index, label) for index, label in enumerate(self.labels)]

    def split(self, text: str) -> list[str]:
        """The symbols of `text`, known to the vocabulary or not."""
        text = clean_transcript(text)
        if self._literal_unknown is None or not self._literal_unknown.search(text):
            return self._split(text)
        before, *pieces = self._literal_unknown.split(text)
        symbols = self._split(before)
        for literal, after in zip(pieces[::2], pieces[1::2], strict=True):
            symbols += [*self._boundary_after(before), self._as_listed(literal), *self._split(after)]
            before = after
        return symbols

    def unknown_symbols(self, text: str) -> list[str]:
        """The symbols of `text` that the vocabulary lacks."""
        return [symbol for symbol in self.split(text) if symbol not in self._indices]

    def index_of(self, symbol: str) -> int | None:
        """That of the unknown label, if the vocabulary lacks `symbol`."""
        return self._indices.get(symbol, self.unknown_index)

    def encode(self, text: str) -> list[int]:
        indices = [self._indices.get(symbol, self.unknown_index) for symbol in self.split(text)]
        known = [index for index in indices if index is not None]
        if len(known) < len(indices):
            unknown = abridged(map(repr, dict.fromkeys(self.unknown_symbols(text))))
            raise DataError(
                f"The vocabulary lacks {unknown}, in {text[:200]!r}. Correct the text, or set its unknown_label."
            )
        return known

    def decode(self, indices: Iterable[int]) -> str:
        """Words with single spaces between them."""
        text = "".join([self.spellings[index] for index in indices])
        if not text.isascii():  # join byte pieces into characters
            text = composed(text.encode("utf-8", "surrogateescape").decode("utf-8", "replace"))
        return " ".join(text.split())

    def word_spans(self, indices: Sequence[int]) -> list[tuple[str, int, int]]:
        """(word, begin, end) for each word of `decode(indices)`, where `indices[begin:end]` spell that word."""
        spans: list[list[int]] = []
        within_word = False
        for position, index in enumerate(indices):
            spelling = self.spellings[index]
            within_word = within_word and not spelling.startswith(" ")
            if spelling.strip():
                if not within_word:
                    spans.append([position, position])
                spans[-1][1] = position + 1
                within_word = not spelling.endswith(" ")
        return [(word, begin, end) for begin, end in spans for word in self.decode(indices[begin:end]).split()]

    @functools.cached_property
    def _literal_unknown(self) -> re.Pattern[str] | None:
        """Matches the unknown label where a transcript spells it out. Words are never split, and so need none."""
        label = self._state.get("unknown_label")
        if self.unit == "word" or not (label or any(map(UNKNOWN_WORD.fullmatch, self._indices))):
            return None
        own = rf"|(?<!\w){re.escape(label)}(?!\w)" if label and len(label) > 1 else ""
        return re.compile(f"((?i:{UNKNOWN_WORD.pattern}){own})")

    def _as_listed(self, literal: str) -> str:
        """The vocabulary's spelling of a literal unknown label."""
        spellings = (literal, self._state.get("unknown_label"), literal.lower(), literal.upper())
        return next((spelling for spelling in spellings if spelling in self._indices), literal)

    def _boundary_after(self, text: str) -> list[str]:
        """The symbols, beyond those of `text`, that come before a label which is spelled without a word boundary."""
        return []

    def _split(self, text: str) -> list[str]:
        raise NotImplementedError

    def _spell(self, index: int, label: str) -> str:
        raise NotImplementedError


class _Words(Tokenizer):
    def _split(self, text: str) -> list[str]:
        return text.split()

    def _spell(self, index: int, label: str) -> str:
        return f" {label} "


class _Characters(Tokenizer):
    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__(state)
        self._space = next((label for label in SPACE_LABELS if label in self._indices), " ")
        self._symbol = character_pattern(self._whole_symbols)

    def _split(self, text: str) -> list[str]:
        return [self._space if symbol == " " else symbol for symbol in self._symbol.findall(text)]

    def _spell(self, index: int, label: str) -> str:
        return " " if label == self._space else label


class _Bpe(Tokenizer):
    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__(state)
        merges = [(left, right) for left, right in state["merges"]]
        self._splitter = BpeSplitter(merges, self._indices, state["detached_end"])

    def _split(self, text: str) -> list[str]:
        pieces = []
        for word in text.split():
            pieces.extend([word] if word in self._whole_symbols else self._splitter.split(word))
        return pieces

    def _spell(self, index: int, label: str) -> str:
        return label.removesuffix(CONTINUATION) if label.endswith(CONTINUATION) else label + " "


class _SentencePieces(Tokenizer):
    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__(state)
        self._processor = sentencepiece_processor(base64.b64decode(state["model"]))

    def _split(self, text: str) -> list[str]:
        return self._processor.encode(text, out_type=str)

    def _boundary_after(self, text: str) -> list[str]:
        return ["▁"] if "▁" in self._indices and text[-1:] in ("", " ") else []

    def _spell(self, index: int, label: str) -> str:
        if self._processor.is_control(index):
            return ""
        if self._processor.is_byte(index):  # such as "<0xC3>"
            return bytes.fromhex(label[3:5]).decode("ascii", "surrogateescape")
        return label.replace("▁", " ")


class _ByteBpe(Tokenizer):
    def __init__(self, state: Mapping[str, Any]) -> None:
        self._bpe = ByteBpe(state["model"])
        super().__init__({**state, "indices": {label: index for index, label in enumerate(self._bpe.labels)}})
        self._state = dict(state)  # one string: torch takes seconds to read 50,000 small ones from a checkpoint

    def _split(self, text: str) -> list[str]:
        return self._bpe.split(text)

    def _spell(self, index: int, label: str) -> str:
        return self._bpe.spelling(index)


class Phones(Tokenizer):
    """Text becomes the likeliest pronunciation of each word. `decode` gives phones: only a search finds words."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__(state)
        self.phones = self
        self._variants: dict[int, Variants] = {}

    @functools.cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.from_text(self._state["lexicon"])

    def word_indices(self, text: str) -> list[int]:
        """The number of each word in the lexicon."""
        words = clean_transcript(text).split()
        known = [index for index in map(self._find, words) if index is not None]
        if len(known) < len(words):
            raise DataError(
                f"The lexicon lacks {describe_missing(word for word in words if self._find(word) is None)}. "
                'Add them, or give this text to BuildLexicon(missing="guess"), which also lists all such words.'
            )
        return known

    def variants(self, word: int) -> Variants:
        if word not in self._variants:
            self._variants[word] = self.as_labels(self.lexicon.variants(word))
        return self._variants[word]

    def as_labels(self, variants: Mapping[tuple[str, ...], float]) -> Variants:
        """Those of `variants` that have no other phones than these."""
        return as_labels(variants, self._indices, self._state["word_final"])

    def unknown_symbols(self, text: str) -> list[str]:
        return [word for word in clean_transcript(text).split() if self._find(word) is None]

    def split(self, text: str) -> list[str]:
        """A word that the lexicon lacks stays whole."""
        symbols: list[str] = []
        for word in clean_transcript(text).split():
            variants = {} if (index := self._find(word)) is None else self.lexicon.variants(index)
            symbols += (
                mark_end(min(variants, key=variants.__getitem__), self._state["word_final"]) if variants else [word]
            )
        return symbols

    def encode(self, text: str) -> list[int]:
        self.word_indices(text)  # names what is missing
        return super().encode(text)

    def _find(self, word: str) -> int | None:
        index, stand_in = self.lexicon.index(word), self._state["unknown_word"]
        return self.lexicon.index(stand_in) if index is None and stand_in else index

    def _spell(self, index: int, label: str) -> str:
        return f" {label} "


_UNITS: dict[str, type[Tokenizer]] = {
    "word": _Words,
    "char": _Characters,
    "bpe": _Bpe,
    "byte_bpe": _ByteBpe,
    "sentencepiece": _SentencePieces,
    "phone": Phones,
}


def load_tokenizer(spec: Vocabulary | None) -> Tokenizer:
    """Read the files that `spec` names. Without a vocabulary, the tokenizer has no labels."""
    if spec is None:
        return Tokenizer.from_labels([])
    state: dict[str, Any] = {
        "unit": spec.unit,
        "unknown_label": spec.unknown_label,
        "user_defined_symbols": list(spec.user_defined_symbols),
    }
    if spec.unit == "sentencepiece":
        state |= _sentencepiece_state(Path(spec.file), spec.unknown_label)
    elif spec.unit == "byte_bpe":
        state["model"] = read_byte_bpe(Path(spec.file))
    elif spec.unit == "phone":
        state |= _phone_state(spec)
    else:
        state["indices"] = read_vocabulary(spec.file)
    if spec.bpe_file is not None:
        merges, state["detached_end"] = read_merges(spec.bpe_file)
        state["merges"] = [list(pair) for pair in merges]
    return Tokenizer.from_state(state)


def character_pattern(whole_symbols: Iterable[str]) -> re.Pattern[str]:
    """Matches one of `whole_symbols`, the longest if several fit, or else one character."""
    return re.compile("|".join([*map(re.escape, sorted(whole_symbols, key=len, reverse=True)), "."]))


def _phone_state(spec: Vocabulary) -> dict[str, Any]:
    lexicon = Lexicon(read_lexicon(spec.file))
    if spec.unknown_label is not None and lexicon.index(spec.unknown_label) is None:
        raise DataError(f"The unknown_label {spec.unknown_label!r} is no word of {spec.file}. Name one, or None.")
    return {
        "indices": {label: index for index, label in enumerate(lexicon.labels(spec.word_final))},
        "lexicon": lexicon.as_text(),
        "word_final": spec.word_final,
        "unknown_word": spec.unknown_label,
        "unknown_label": None,
    }


def _sentencepiece_state(path: Path, unknown_label: str | None) -> dict[str, Any]:
    model = path.read_bytes()
    try:
        processor = sentencepiece_processor(model)
        indices = {processor.id_to_piece(index): index for index in range(processor.get_piece_size())}
        own_unknown_label = processor.id_to_piece(processor.unk_id())
    except (RuntimeError, ValueError, IndexError):
        raise DataError(f"{path} is no SentencePiece model. Name the .model file, not the .vocab file.") from None
    encoded = base64.b64encode(model).decode()
    return {"model": encoded, "indices": indices, "unknown_label": unknown_label or own_unknown_label}


def sentencepiece_processor(model: bytes) -> Any:
    import sentencepiece  # slow to import, and only this unit needs it

    return sentencepiece.SentencePieceProcessor(model_proto=model)
