"""RETURNN's LmDataset, for plain text."""

import array
import functools
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from runtime.data.batch import INPUT
from runtime.data.sources import Needs
from runtime.data.streams import TaggedDataset, selected
from runtime.errors import DataError, abridged
from runtime.formats.text import FilePath, first_characters, read_lines
from runtime.formats.vocabulary import read_vocabulary
from runtime.frontend.vocab import Vocab
from runtime.returnn.specs import LmDataset
from runtime.specs import SpecError
from runtime.specs._types import File, coerce

DELAYED = "delayed"
_IGNORED = re.compile("[(){}]")
_SPECIAL = re.compile(r"\[[^\]]*\]")  # such as [noise], which is one symbol and is looked up in capitals
_WORD = re.compile(rf"{_SPECIAL.pattern}[^\s\[]*|[^\s\[]+")
_CHARACTER = re.compile(rf"{_SPECIAL.pattern}|.")


def open_lm(source: LmDataset, needs: Needs) -> TaggedDataset:
    return selected(LmSequences(source), source)


def symbol_indices(source: LmDataset) -> dict[str, int]:
    if source.orth_vocab is not None:
        return Vocab(source.orth_vocab)._indices
    if source.orth_symbols_file is not None:
        return read_vocabulary(source.orth_symbols_file)
    if (file := source.orth_symbols_map_file) is None:
        raise SpecError("LmDataset needs orth_vocab, orth_symbols_file or orth_symbols_map_file")
    if os.fspath(file).endswith(".pkl") or first_characters(file).lstrip().startswith("{"):
        return read_vocabulary(file)
    try:
        return {symbol: int(index) for symbol, index in (line.split() for line in read_lines(file) if line.strip())}
    except ValueError:
        raise DataError(f"{file} must be a dict, or have a symbol and its index on each line") from None


class LmSequences(TaggedDataset):
    """The text is held as bytes, and a line becomes labels when it is loaded."""

    def __init__(self, spec: LmDataset) -> None:
        self.spec, self._indices = spec, symbol_indices(spec)
        self._vocab = Vocab(spec.orth_vocab) if spec.orth_vocab else None
        self._text, self._ends, lengths = bytearray(), array.array("q", [0]), array.array("i")
        for file in _files(spec.corpus_file):
            for line in map(str.strip, read_lines(file)):
                if line or not spec.skip_empty_lines:
                    self._text += line.encode()
                    self._ends.append(len(self._text))
                    lengths.append(len(self._vocab.get_seq(line) if self._vocab else self._symbols(line)))
        self.lengths = np.asarray(lengths)
        self.num_classes = {INPUT: max(self._indices.values()) + 1}

    @functools.cached_property
    def tags(self) -> list[str]:  # type: ignore[override]
        return [f"{self.spec.tag_prefix}{index}" for index in range(len(self))]

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        tag, line = f"{self.spec.tag_prefix}{index}", self._text[self._ends[index] : self._ends[index + 1]].decode()
        labels = self._vocab.get_seq(line) if self._vocab else self._labels(self._symbols(line), tag)
        streams = {INPUT: np.array(labels, np.int32)}
        if self.spec.add_delayed_seq_data:
            start = self._labels([self.spec.delayed_seq_data_start_symbol], "delayed_seq_data_start_symbol")
            streams[DELAYED] = np.array([*start, *labels][:-1], np.int32)
        return tag, streams

    def _symbols(self, line: str) -> list[str]:
        spec, line = self.spec, _IGNORED.sub("", line)
        if spec.word_based and "[" not in line:
            symbols = line.split()
        else:
            line = _SPECIAL.sub(lambda special: special[0].upper(), " ".join(line.split()))
            symbols = (_WORD if spec.word_based else _CHARACTER).findall(line)
        if spec.word_end_symbol and not spec.word_based:
            symbols = [spec.word_end_symbol if symbol == " " else symbol for symbol in [*symbols, " "]]
        return symbols if spec.seq_end_symbol is None else [*symbols, spec.seq_end_symbol]

    def _labels(self, symbols: list[str], where: str) -> list[int]:
        if self.spec.auto_replace_unknown_symbol and (unknown := self.spec.unknown_symbol) is not None:
            symbols = [symbol if symbol in self._indices else unknown for symbol in symbols]
        if absent := [symbol for symbol in symbols if symbol not in self._indices]:
            raise DataError(
                f"{where}: LmDataset has no symbol {abridged(map(repr, dict.fromkeys(absent)))}. "
                "Add it, or set auto_replace_unknown_symbol with an unknown_symbol that is listed."
            )
        return [self._indices[symbol] for symbol in symbols]


def _files(given: Any) -> Sequence[FilePath]:
    files = coerce(given() if callable(given) else given, Sequence[File] | File, "The corpus_file of LmDataset")
    return files if isinstance(files, tuple) else [files]
