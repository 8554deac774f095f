"""ARPA files, the text form of back-off n-gram models that KenLM and SRILM read and write."""

import codecs
import gzip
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
from runtime.formats.atomic import atomic_path
from runtime.formats.fields import ABSENT, Fields, WordTable, word_table

START, END, UNKNOWN = "<s>", "</s>", "<unk>"

_BLOCK_BYTES = 1 << 20  # Lines are parsed a block at a time, which is several times faster than one by one.
_BLOCK_LINES = 1 << 16
_HEADING = re.compile(rb"\\(data\\|end\\|\d+-grams:)[ \t\r]*$", re.MULTILINE)
_COUNT = re.compile(rb"ngram\s+(\d+)\s*=\s*(\d+)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ngrams:
    """All n-grams of one length. Numbers are logarithms to base 10, as in the file."""

    tokens: np.ndarray  # [count, n] int32, indices into Arpa.words
    log10_probs: np.ndarray  # [count] float32
    log10_backoffs: np.ndarray  # [count] float32


@dataclass(frozen=True)
class Arpa:
    words: list[str]  # in the order of the unigrams
    ngrams: list[Ngrams]  # unigrams first


def as_word(label: str) -> str:
    """How a label is spelled in an ARPA file, which cannot hold the space of a character vocabulary."""
    return label.replace(" ", "<space>")


def read_arpa(path: str | os.PathLike[str]) -> Arpa:
    """Read a plain or gzipped ARPA file."""
    with open(path, "rb") as file:
        magic = file.peek(8)
        if magic.startswith(b"mmap lm"):
            raise DataError(f"{path} is in KenLM's binary format. Give the ARPA file that it was built from.")
        try:
            return _parse(gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file)
        except (DataError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"{path} is not a sound ARPA file: {error}") from None


def write_arpa(path: str | os.PathLike[str], arpa: Arpa) -> None:
    """Write an ARPA file, gzipped if the name ends in .gz."""
    for word in arpa.words:
        if word.encode().split() != [word.encode()]:
            raise DataError(f"An ARPA file cannot hold the word {word!r}, since white space separates its words.")
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        zipped = temporary.suffix == ".gz"
        with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) if zipped else file as output:
            for text in _render(arpa):
                output.write(text.encode())


def _render(arpa: Arpa) -> Iterator[str]:
    yield "\\data\\\n"
    for n, ngrams in enumerate(arpa.ngrams, 1):
        yield f"ngram {n}={len(ngrams.tokens)}\n"
    words = np.array(arpa.words, dtype=object)
    for n, ngrams in enumerate(arpa.ngrams, 1):
        yield f"\n\\{n}-grams:\n"
        line = "{:.8g}\t{}\t{:.8g}\n" if n < len(arpa.ngrams) else "{:.8g}\t{}\n"
        for first in range(0, len(ngrams.tokens), _BLOCK_LINES):
            rows = slice(first, first + _BLOCK_LINES)
            texts = map(" ".join, words[ngrams.tokens[rows]].tolist())
            yield "".join(
                map(line.format, ngrams.log10_probs[rows].tolist(), texts, ngrams.log10_backoffs[rows].tolist())
            )
    yield "\n\\end\\\n"


def _parse(file: BufferedIOBase) -> Arpa:
    counts: dict[int, int] = {}
    blocks: dict[int, list[Ngrams]] = {}
    words = _Words()
    for heading, text in _sections(file):
        if heading == "data\\":
            counts.update((int(n), int(count)) for n, count in _COUNT.findall(text))
        elif heading == "end\\":
            break
        elif heading:
            n = int(heading.removesuffix("-grams:"))
            blocks.setdefault(n, []).append(_parse_block(text, n, words))
    else:
        raise DataError("it stops before \\end\\, so it was cut short." if counts else "it has no \\data\\ section.")
    orders = range(1, max([1, *counts, *blocks]) + 1)
    ngrams = [_join(blocks.pop(n, []), n, counts.get(n)) for n in orders]
    if len(ngrams[0].tokens) > len(words.listed):
        log.warning(
            "The ARPA file lists the 1-gram %s twice. As in KenLM, the first counts; remove the wrong one.", END
        )
        _, rows = np.unique(ngrams[0].tokens, return_index=True)
        ngrams[0] = Ngrams(ngrams[0].tokens[rows], ngrams[0].log10_probs[rows], ngrams[0].log10_backoffs[rows])
    try:
        return Arpa([word.decode() for word in words.listed], ngrams)
    except UnicodeDecodeError as error:
        raise DataError(f"the word {error.object!r} is not UTF-8. Convert the file, for example with iconv.") from None


def _sections(file: BufferedIOBase) -> Iterator[tuple[str, bytes]]:
    """Blocks of whole lines, each with the heading that it stands under ("" before the first)."""
    heading = ""
    for block in iter(partial(file.read, _BLOCK_BYTES), b""):
        block = block.removeprefix(codecs.BOM_UTF8) + file.readline()
        position = 0
        for match in _HEADING.finditer(block):
            line_start = block.rfind(b"\n", 0, match.start()) + 1
            if not block[line_start : match.start()].strip():  # Otherwise it is a word that looks like a heading.
                yield heading, block[position:line_start]
                heading, position = match[1].decode(), match.end()
        yield heading, block[position:]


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


def _join(blocks: list[Ngrams], n: int, announced: int | None) -> Ngrams:
    found = sum(len(block.tokens) for block in blocks)
    if found != announced:
        raise DataError(f"its \\data\\ section announces {announced or 'no'} {n}-grams, but it holds {found}.")
    blocks = blocks or [_parse_block(b"", n, _Words())]
    return Ngrams(
        np.concatenate([block.tokens for block in blocks]),
        np.concatenate([block.log10_probs for block in blocks]),
        np.concatenate([block.log10_backoffs for block in blocks]),
    )
