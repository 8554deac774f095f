"""ARPA files, the text form of back-off n-gram models that KenLM and SRILM read and write."""

import codecs
import contextlib
import gzip
import itertools
import logging
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase

import numpy as np

from runtime.errors import DataError
from runtime.formats.arpa_lines import format_lines
from runtime.formats.atomic import atomic_path
from runtime.formats.fields import ABSENT, Fields, WordTable, word_table
from runtime.progress import with_progress

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
UNKNOWN_SPELLINGS = (UNKNOWN, "<UNK>")

_BLOCK_BYTES = 1 << 20  # Lines are parsed a block at a time, which is several times faster than one by one.
_BLOCK_LINES = 1 << 16
_HEADING = re.compile(rb"\\(data\\|end\\|\d+-grams:)[ \t\r]*$", re.MULTILINE)
_COUNT = re.compile(rb"ngram\s+(\d+)\s*=\s*(\d+)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ngrams:
    """N-grams of one length. Numbers are logarithms to base 10, as in the file."""

    tokens: np.ndarray  # [count, n] int32, indices into Arpa.words
    log10_probs: np.ndarray  # [count] float32
    log10_backoffs: np.ndarray  # [count] float32

    def __getitem__(self, rows: slice | np.ndarray) -> "Ngrams":
        return Ngrams(self.tokens[rows], self.log10_probs[rows], self.log10_backoffs[rows])


@dataclass(frozen=True)
class ArpaBlocks:
    """A model that is gone through once, and so need not fit into memory."""

    words: list[str]  # in the order of the unigrams
    counts: list[int]  # of each order, unigrams first
    blocks: Iterator[Ngrams]  # by ascending order, with at least one block for each

    def blocks_with_progress(self) -> Iterator[Ngrams]:
        return with_progress(self.blocks, "n-grams", sum(self.counts), size=lambda block: len(block.tokens))


@dataclass(frozen=True)
class Arpa:
    words: list[str]  # in the order of the unigrams
    ngrams: list[Ngrams]  # unigrams first

    def in_blocks(self) -> ArpaBlocks:
        blocks = (
            ngrams[first : first + _BLOCK_LINES]
            for ngrams in self.ngrams
            for first in range(0, max(len(ngrams.tokens), 1), _BLOCK_LINES)
        )
        return ArpaBlocks(self.words, [len(ngrams.tokens) for ngrams in self.ngrams], blocks)


def as_word(label: str) -> str:
    """How a label is spelled in an ARPA file, which cannot hold the space of a character vocabulary."""
    return label.replace(" ", "<space>")


@contextlib.contextmanager
def open_arpa(path: str | os.PathLike[str]) -> Iterator[ArpaBlocks]:
    """A plain or gzipped ARPA file. Any DataError in the block is taken to be about the file."""
    with open(path, "rb") as file:
        magic = file.peek(8)
        if magic.startswith(b"mmap lm"):
            raise DataError(f"{path} is in KenLM's binary format. Give the ARPA file that it was built from.")
        try:
            yield _Parser(gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file).parse()
        except (DataError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"{path} is not a sound ARPA file: {error}") from None


def read_arpa(path: str | os.PathLike[str]) -> Arpa:
    with open_arpa(path) as arpa:
        return Arpa(arpa.words, [_join(list(blocks)) for _, blocks in by_order(arpa.blocks)])


def by_order(blocks: Iterator[Ngrams]) -> Iterator[tuple[int, Iterator[Ngrams]]]:
    return itertools.groupby(blocks, lambda block: block.tokens.shape[1])


def write_arpa(path: str | os.PathLike[str], arpa: Arpa) -> None:
    """Write an ARPA file, gzipped if the name ends in .gz."""
    words = [word.encode() for word in arpa.words]
    for word in words:
        if word.split() != [word]:
            raise DataError(
                f"An ARPA file cannot hold the word {word.decode()!r}, since white space separates its words."
            )
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        zipped = temporary.suffix == ".gz"
        # Even the lowest level of compression takes longer than all else.
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) if zipped else file as output:
            for text in _render(arpa.in_blocks(), word_table(words)):
                output.write(text)


def _render(arpa: ArpaBlocks, words: WordTable) -> Iterator[bytes | memoryview]:
    yield b"\\data\\\n"
    for n, count in enumerate(arpa.counts, 1):
        yield b"ngram %d=%d\n" % (n, count)
    for n, blocks in by_order(arpa.blocks_with_progress()):
        yield b"\n\\%d-grams:\n" % n
        for block in blocks:
            backoffs = block.log10_backoffs if n < len(arpa.counts) else None
            yield format_lines(words, block.tokens, block.log10_probs, backoffs)
    yield b"\n\\end\\\n"


class _Parser:
    def __init__(self, file: BufferedIOBase) -> None:
        self._sections = _sections(file)
        self._counts: dict[int, int] = {}
        self._words = _Words()
        self._heading, self._text = "", b""

    def parse(self) -> ArpaBlocks:
        """Reads up to the end of the unigrams."""
        while self._heading in ("", "data\\"):
            if self._heading:
                self._counts.update((int(n), int(count)) for n, count in _COUNT.findall(self._text))
            self._advance()
        unigrams = _join(list(self._blocks_of(1)))
        if len(unigrams.tokens) > len(self._words.listed):
            log.warning(
                "The ARPA file lists the 1-gram %s twice. As in KenLM, the first counts; remove the wrong one.", END
            )
            unigrams = unigrams[np.unique(unigrams.tokens, return_index=True)[1]]
        try:
            words = [word.decode() for word in self._words.listed]
        except UnicodeDecodeError as error:
            raise DataError(
                f"the word {error.object!r} is not UTF-8. Convert the file, for example with iconv."
            ) from None
        counts = [len(words), *(self._counts.get(n, 0) for n in range(2, len(self._counts) + 1))]
        return ArpaBlocks(words, counts, itertools.chain([unigrams], self._longer_blocks()))

    def _longer_blocks(self) -> Iterator[Ngrams]:
        for n in range(2, len(self._counts) + 1):
            yield from self._blocks_of(n)
        if self._heading != "end\\":
            raise DataError(f"its \\data\\ section does not announce the \\{self._heading} that stand before \\end\\.")

    def _blocks_of(self, n: int) -> Iterator[Ngrams]:
        """Never more n-grams than were announced."""
        announced, found = self._counts.get(n), 0
        yield _parse_block(b"", n, self._words)
        while self._heading == f"{n}-grams:":
            block = _parse_block(self._text, n, self._words)
            found += len(block.tokens)
            if found <= (announced or 0):
                yield block
            self._advance()
        if found != announced:
            raise DataError(f"its \\data\\ section announces {announced or 'no'} {n}-grams, but it holds {found}.")

    def _advance(self) -> None:
        if (section := next(self._sections, None)) is None:
            raise DataError(
                "it stops before \\end\\, so it was cut short." if self._counts else "it has no \\data\\ section."
            )
        self._heading, self._text = section


def _sections(file: BufferedIOBase) -> Iterator[tuple[str, bytes]]:
    """Blocks of whole lines, each with the heading that it stands under ("" before the first)."""
    heading = ""
    for block in iter(partial(file.read, _BLOCK_BYTES), b""):
        if not heading:
            _check_start(block)
        block = block.removeprefix(codecs.BOM_UTF8) + file.readline()
        position = 0
        for match in _HEADING.finditer(block):
            line_start = block.rfind(b"\n", 0, match.start()) + 1
            if not block[line_start : match.start()].strip():  # Otherwise it is a word that looks like a heading.
                yield heading, block[position:line_start]
                heading, position = match[1].decode(), match.end()
        yield heading, block[position:]


def _check_start(block: bytes) -> None:
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise DataError("it is in UTF-16. Convert it to UTF-8, for example with iconv.")
    if re.search(rb"\\data\\\r+ngram", block):
        raise DataError("its lines end in a carriage return alone. Convert it, for example with tr '\\r' '\\n'.")


class _Words:
    """Numbers the words in the order of the unigrams."""

    def __init__(self) -> None:
        self.listed: dict[bytes, int] = {}
        self._table: WordTable | None = None

    def enter(self, words: list[bytes]) -> np.ndarray:
        self._table = None
        for word in words:
            if word in self.listed and word != END.encode():  # a much-copied repair script adds that one
                raise DataError(f"the 1-gram {word.decode(errors='replace')!r} is listed twice. Remove one line.")
            self.listed.setdefault(word, len(self.listed))
        return np.array([self.listed[word] for word in words], np.int32)

    def look_up(self, fields: Fields, indices: np.ndarray, n: int) -> np.ndarray:
        self._table = self._table or word_table(list(self.listed))
        tokens = fields.look_up(indices, self._table)
        if absent := fields.texts(indices[tokens == ABSENT][:1]):
            word = absent[0].decode(errors="replace")
            raise DataError(f"the word {word!r} occurs in a {n}-gram but not among the 1-grams.")
        return tokens


def _parse_block(text: bytes, n: int, words: _Words) -> Ngrams:
    """Parse lines of a probability, n words and maybe a back-off weight. Unigrams enter `words`."""
    fields = Fields(text)
    widths = fields.per_line
    firsts = np.cumsum(widths) - widths
    has_backoff = widths == n + 2
    if (wrong := ~has_backoff & (widths != n + 1)).any():
        line = b" ".join(fields.texts(firsts[wrong][0] + np.arange(widths[wrong][0]))).decode(errors="replace")
        raise DataError(f"{line!r} is not a probability, {n} word(s) and an optional back-off weight.")

    indices = (firsts[:, None] + np.arange(1, n + 1)).ravel()
    tokens = words.enter(fields.texts(indices)) if n == 1 else words.look_up(fields, indices, n)
    backoffs = np.zeros(len(widths), np.float32)
    backoffs[has_backoff] = _scores(fields, firsts[has_backoff] + n + 1, n)
    return Ngrams(tokens.reshape(-1, n), _scores(fields, firsts, n), backoffs)


def _scores(fields: Fields, indices: np.ndarray, n: int) -> np.ndarray:
    try:
        numbers = fields.numbers(indices).astype(np.float32)
    except ValueError as error:
        raise DataError(f"among the {n}-grams, {error}.") from None
    if not (numbers < np.inf).all():
        raise DataError(f"a {n}-gram has the score {numbers[~(numbers < np.inf)][0]}.")
    return numbers


def _join(blocks: list[Ngrams]) -> Ngrams:
    return Ngrams(
        np.concatenate([block.tokens for block in blocks]),
        np.concatenate([block.log10_probs for block in blocks]),
        np.concatenate([block.log10_backoffs for block in blocks]),
    )
