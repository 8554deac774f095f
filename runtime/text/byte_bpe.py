"""BPE over bytes, as GPT-2 and Whisper have it, from the tokenizer.json of Hugging Face."""

import functools
import json
from pathlib import Path
from typing import Any

from runtime.errors import DataError
from runtime.extras import import_extra
from runtime.formats.text import read_text

# The file writes each byte as one character: a printable one of Latin-1 as itself, the others as U+0100 and on.
_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTES = {byte: byte for byte in _PRINTABLE} | {256 + rank: byte for rank, byte in enumerate(_OTHERS)}
_IN_LABELS = {
    character: "▁" if byte == ord(" ") else chr(byte) if ord(" ") < byte < 127 else f"<0x{byte:02X}>"
    for character, byte in _BYTES.items()
}


def read_byte_bpe(path: Path) -> str:
    """The model that `ByteBpe` takes: the file's pieces and merges, without its special tokens."""
    try:
        content = json.loads(read_text(path))
        special = {token["content"] for token in content["added_tokens"]}
        indices = {piece: index for piece, index in content["model"]["vocab"].items() if piece not in special}
        merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in content["model"]["merges"]]
        pieces = sorted(indices, key=indices.__getitem__)
        is_over_bytes = content["pre_tokenizer"]["type"] == "ByteLevel" and set(map(chr, _BYTES)) <= indices.keys()
    except (ValueError, KeyError, TypeError, AttributeError):
        is_over_bytes = False
    if not is_over_bytes or indices[pieces[-1]] != len(pieces) - 1:
        raise DataError(f"{path} is not the tokenizer.json of a BPE over bytes whose special tokens come last.")
    return json.dumps({"pieces": pieces, "merges": merges}, ensure_ascii=False, separators=(",", ":"))


class ByteBpe:
    """Its labels are written as SentencePiece's are: "▁the", and "▁<0xC3><0xA0>" for " à"."""

    def __init__(self, model: str) -> None:
        content = json.loads(model)
        self._pieces: list[str] = content["pieces"]
        self._merges = [(left, right) for left, right in content["merges"]]
        self.labels = [piece.translate(_IN_LABELS) for piece in self._pieces]

    def split(self, text: str) -> list[str]:
        """The first word has a space before it too."""
        return [self.labels[index] for index in self._splitter.encode(" " + text).ids] if text else []

    def spelling(self, index: int) -> str:
        """Bytes beyond ASCII are surrogates, since a label may hold part of a character."""
        return self._pieces[index].translate(_BYTES).encode("latin-1").decode("ascii", "surrogateescape")

    @functools.cached_property
    def _splitter(self) -> Any:
        tokenizers = import_extra("tokenizers", "hf")
        indices = {piece: index for index, piece in enumerate(self._pieces)}
        splitter = tokenizers.Tokenizer(tokenizers.models.BPE(indices, self._merges))
        splitter.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        return splitter
