"""Scoring with a back-off n-gram model, from Python and from compiled code. Scores equal KenLM's, times ln 10."""

import functools
import logging
import os
from collections.abc import Iterable
from typing import Self

import numpy as np

from runtime.file_cache import cf
from runtime.formats.arpa import END, START, Arpa, ArpaBlocks, as_word, open_arpa
from runtime.formats.text import FilePath, composed
from runtime.jit import jit
from runtime.text.ngram.building import build_tables
from runtime.text.ngram.compiled import Compiled, describe_source, is_compiled, is_source, map_compiled, write_compiled
from runtime.text.ngram.spelling import spelling_tree
from runtime.text.ngram.tables import UNKNOWN_TOKEN, Tables, step

log = logging.getLogger(__name__)


class NgramModel:
    """A model's tables and vocabulary. A history is a state: an integer, beginning with `start`."""

    def __init__(self, source: Arpa | ArpaBlocks | Compiled) -> None:
        if isinstance(source, Compiled):
            self.order, self.words = source.order, source.words.tobytes().decode().split("\n")
            self.tables, self.tree = Tables(source.arcs, source.states), source.tree
        else:
            arpa = source.in_blocks() if isinstance(source, Arpa) else source
            self.order, (self.words, tables) = len(arpa.counts), build_tables(arpa)
            self.tables = Tables(*map(read_only, tables))
        self.start = int(self.tables.arcs["target"][self.words.index(START)])
        self.end = self.words.index(END)

    @classmethod
    def load(cls, path: FilePath, compiled: FilePath | None = None) -> Self:
        """From a plain or gzipped ARPA file, or a compiled one. `compiled` stands in if it was made from `path`."""
        if is_compiled(path):
            return cls(map_compiled(cf(path)))
        if compiled is not None and os.path.exists(compiled):
            if is_source(path, map_compiled(compiled).source):
                return cls(map_compiled(cf(compiled)))
            log.warning("Reading %s anew, since it has changed. Remove the job that made %s.", path, compiled)
        with open_arpa(path) as arpa:
            return cls(arpa)

    @functools.cached_property
    def tree(self) -> np.ndarray:
        """How the known words are spelled."""
        return read_only(spelling_tree(self.known_words(), self.tables.arcs["log_prob"]))

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        index = {word: token for token, word in enumerate(self.words)}
        return {composed(word): token for word, token in index.items()} | index  # Our texts are composed.

    def known_words(self) -> dict[str, int]:
        """The token of each word, other than the sentence markers and the stand-in for unknown words."""
        tokens = dict(zip(self.words, range(len(self.words)), strict=True))
        del tokens[START], tokens[END], tokens[self.words[UNKNOWN_TOKEN]]
        return tokens

    def __contains__(self, word: str) -> bool:
        return as_word(word) in self._index

    def tokens(self, words: Iterable[str]) -> np.ndarray:
        """The int32 token of each word or label, UNKNOWN_TOKEN for those that the model lacks."""
        return np.array([self._index.get(as_word(word), UNKNOWN_TOKEN) for word in words], np.int32)

    def score(self, words: Iterable[str]) -> float:
        """The natural-log probability of a sentence, its end included."""
        return _sequence_score(self.tables, self.start, self.tokens([*words, END]))


def compile_arpa(arpa_file: FilePath, output_file: FilePath) -> NgramModel:
    source = describe_source(arpa_file)
    model = NgramModel.load(arpa_file)
    words = np.frombuffer("\n".join(model.words).encode(), np.uint8)
    write_compiled(output_file, Compiled(model.order, source, *model.tables, model.tree, words))
    return model


def read_only(array: np.ndarray) -> np.ndarray:
    """As a mapped array is. numba would compile each search once more for one that can be written."""
    array.flags.writeable = False
    return array


@jit
def _sequence_score(tables: Tables, state: int, tokens: np.ndarray) -> float:
    total = 0.0
    for token in tokens:
        log_prob, state = step(tables, state, token)
        total += log_prob
    return total
