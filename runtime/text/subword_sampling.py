"""Other segmentations of the same words: BPE dropout, and sampling from a unigram model.

SentencePiece can sample too, but from a generator of its own, which a resumed training could not put back.
"""

import base64
import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from runtime.text.bpe import CONTINUATION, BpeSplitter, Draw, merge_with_dropout
from runtime.text.tokenizer import Tokenizer, sentencepiece_processor

_WORD_START = "▁"


def subword_sampler(tokenizer: Tokenizer, dropout: float, alpha: float) -> Callable[[Sequence[int], Draw], list[int]]:
    """A function from labels to other labels. Unknown labels, bytes and user-defined symbols stay as they are."""
    return _BpeSampler(tokenizer, dropout) if tokenizer.unit == "bpe" else _PieceSampler(tokenizer, dropout, alpha)


class _BpeSampler:
    def __init__(self, tokenizer: Tokenizer, dropout: float) -> None:
        state = tokenizer.state()
        self._labels, self._indices, self._dropout = tokenizer.labels, state["indices"], dropout
        self._splitter = BpeSplitter([tuple(pair) for pair in state["merges"]], self._indices, state["detached_end"])
        self._whole = {tokenizer.unknown_index, *map(self._indices.get, state.get("user_defined_symbols", ()))}

    def __call__(self, labels: Sequence[int], draw: Draw) -> list[int]:
        sampled, word = [], []
        for label in labels:
            word.append(label)
            if not self._labels[label].endswith(CONTINUATION):
                sampled += self._respelt(word, draw)
                word = []
        return sampled + word

    def _respelt(self, word: list[int], draw: Draw) -> list[int]:
        if word[-1] in self._whole:
            return word
        spelling = "".join([self._labels[label].removesuffix(CONTINUATION) for label in word])
        sampled = [self._indices.get(piece) for piece in self._splitter.sample(spelling, self._dropout, draw)]
        return word if None in sampled else sampled  # another tool's vocabulary may lack a letter


class _PieceSampler:
    def __init__(self, tokenizer: Tokenizer, dropout: float, alpha: float) -> None:
        processor = sentencepiece_processor(base64.b64decode(tokenizer.state()["model"]))
        self._labels, self._dropout, self._alpha = tokenizer.labels, dropout, alpha
        # A learnt piece scores its log probability, or minus the rank of its merge, from -0. All others score +0.
        scores = {piece: processor.get_score(index) for index, piece in enumerate(self._labels)}
        self._scores = {piece: score for piece, score in scores.items() if math.copysign(1, score) < 0}
        self._indices = {piece: index for index, piece in enumerate(self._labels)}
        self._longest = max(map(len, self._scores))
        self._is_bpe = all(score.is_integer() for score in self._scores.values())
        self._lattice = functools.lru_cache(maxsize=1 << 14)(self._make_lattice)

    def __call__(self, labels: Sequence[int], draw: Draw) -> list[int]:
        sampled = []
        for pieces in self._words([self._labels[label] for label in labels]):
            if pieces[0] in self._scores:
                word = "".join(pieces)
                drawn = self._merged(word, draw) if self._is_bpe else self._walk_back(word, draw)
                pieces = drawn if all(piece in self._scores for piece in drawn) else pieces
            sampled += [self._indices[piece] for piece in pieces]
        return sampled

    def _words(self, pieces: Sequence[str]) -> Iterator[list[str]]:
        """The pieces of each word. One that is not learnt stands alone."""
        word: list[str] = []
        for piece in pieces:
            if word and (piece.startswith(_WORD_START) or piece not in self._scores or word[0] not in self._scores):
                yield word
                word = []
            word.append(piece)
        if word:
            yield word

    def _merged(self, word: str, draw: Draw) -> list[str]:
        return merge_with_dropout(list(word), self._rank, self._dropout, draw)

    def _rank(self, pair: tuple[str, str]) -> float | None:
        score = self._scores.get(pair[0] + pair[1])
        return None if score is None else -score

    def _walk_back(self, word: str, draw: Draw) -> list[str]:
        """Forward filtering, backward sampling."""
        lattice, pieces, end = self._lattice(word), [], len(word)
        while end:
            begins, cumulative = lattice[end]
            begin = begins[bisect.bisect(cumulative, draw() * cumulative[-1], hi=len(begins) - 1)]
            pieces.append(word[begin:end])
            end = begin
        return pieces[::-1]

    def _make_lattice(self, word: str) -> dict[int, tuple[list[int], list[float]]]:
        """For each place at which a piece can end: where it can begin, and the cumulative weights of those choices."""
        forward, lattice = {0: 0.0}, {}
        for end in range(1, len(word) + 1):
            begins = [
                b for b in range(max(end - self._longest, 0), end) if b in forward and word[b:end] in self._scores
            ]
            if begins:
                scores = [forward[begin] + self._alpha * self._scores[word[begin:end]] for begin in begins]
                best = max(scores)
                cumulative = list(itertools.accumulate(math.exp(score - best) for score in scores))
                forward[end], lattice[end] = best + math.log(cumulative[-1]), (begins, cumulative)
        return lattice
