"""Finding a running transcript in what a model has heard, and cutting both at the same places."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from runtime.longform.joining import letters
from runtime.longform.letter_alignment import align_letters
from runtime.longform.subtitles import punctuation_strength
from runtime.longform.transcript import Word

PASSAGE_LETTERS = 12  # so many more on one side are a passage that the other lacks

_UNLIKE_LETTERS = 40  # so many on both sides, without a word in common, are different passages
_LONG_PAUSE_SECONDS = 2.0  # always ends a stretch


class Stretch(NamedTuple):
    """Some of the written words, and the heard letters that go with them. Either may be none."""

    words: range
    letters: range
    agrees: bool


class Matching:
    def __init__(self, written: Sequence[str], keys: Sequence[str], heard: Sequence[Word], duration: float) -> None:
        """`keys` are the letters that each of the `written` words should be heard as."""
        self._written, self._keys, self._heard, self._duration = written, keys, heard, duration
        heard_keys = [letters(word.text) for word in heard]
        self._heard_text = "".join(heard_keys)
        sizes = np.array([len(key) for key in heard_keys], int)
        self._owners = np.repeat(np.arange(len(heard)), sizes)  # for each heard letter, its word
        word_firsts = (sizes.cumsum() - sizes)[self._owners]

        # The letters of a word share its time. Both arrays are indexed by the border before a letter.
        times = np.array([(word.start, word.end) for word in heard]).reshape(-1, 2)[self._owners]
        each = (times[:, 1] - times[:, 0]) / sizes[self._owners]
        starts = times[:, 0] + (np.arange(len(each)) - word_firsts) * each
        self._ended, self._begins = np.r_[-np.inf, starts + each], np.r_[starts, np.inf]
        self._is_word_border = np.r_[np.arange(len(each)) == word_firsts, True]

        # For each written word: whether it was heard, and its heard letters.
        self._is_anchor = np.zeros(len(written), bool)
        self._firsts, self._ends = np.zeros(len(written), int), np.zeros(len(written), int)
        self._place_anchors(align_letters("".join(keys), self._heard_text))
        self.passages = list(self._passages())
        """They cover all words and letters, in order."""

    def written_letters(self, stretch: Stretch) -> str:
        return "".join(self._keys[stretch.words.start : stretch.words.stop])

    def heard_letters(self, stretch: Stretch) -> str:
        return self._heard_text[stretch.letters.start : stretch.letters.stop]

    def heard_words(self, stretch: Stretch) -> Sequence[Word]:
        if not stretch.letters:
            return []
        return self._heard[self._owners[stretch.letters[0]] : self._owners[stretch.letters[-1]] + 1]

    def times(self, stretch: Stretch, margin: float) -> tuple[float, float]:
        """With up to `margin` seconds of the pauses around it, but no more than half of each."""
        first, end = stretch.letters.start, stretch.letters.stop
        if not stretch.letters:
            return (at := max(float(self._ended[first]), 0.0)), at
        start = max(self._begins[first] - margin, (self._ended[first] + self._begins[first]) / 2, 0.0)
        stop = min(self._ended[end] + margin, (self._ended[end] + self._begins[end]) / 2, self._duration)
        return float(start), float(stop)

    def word_times(self, index: int) -> tuple[float, float]:
        first, end = self._firsts[index], self._ends[index]
        return self.times(Stretch(range(index, index + 1), range(first, end), True), margin=0.0)

    def split(self, passage: Stretch, max_seconds: float, margin: float) -> Iterator[Stretch]:
        """Stretches of at most `max_seconds`, unless a word is longer, cut in pauses and at punctuation."""
        pending = [passage]
        while pending:
            stretch = pending.pop()
            if (word := self._best_cut(stretch, max_seconds, margin)) is None:
                yield stretch
                continue
            words, heard, agrees = stretch
            pending.append(Stretch(range(word, words.stop), range(self._firsts[word], heard.stop), agrees))
            pending.append(Stretch(range(words.start, word), range(heard.start, self._firsts[word]), agrees))

    def _best_cut(self, stretch: Stretch, max_seconds: float, margin: float) -> int | None:
        """The word that should begin a second stretch, if one is needed."""
        words = np.arange(stretch.words.start + 1, stretch.words.stop)
        words = words[(self._firsts[words] > stretch.letters.start) & (self._firsts[words] < stretch.letters.stop)]
        if not len(words):
            return None
        borders = self._firsts[words]
        pauses = self._begins[borders] - self._ended[borders]
        is_sure = self._is_anchor[words] & self._is_anchor[words - 1] & self._is_word_border[borders]
        start, end = self.times(stretch, margin)
        if end - start <= max_seconds:
            is_long = is_sure & (pauses >= _LONG_PAUSE_SECONDS)
            return int(words[is_long.argmax()]) if is_long.any() else None
        shorter_side = np.minimum(self._ended[borders] - start, end - self._begins[borders])
        balance = np.clip(shorter_side / min(max_seconds, (end - start) / 2), 0, 1)
        merits = np.minimum(pauses, _LONG_PAUSE_SECONDS) + 0.5 * is_sure + 0.5 * np.sqrt(balance)
        candidates = np.argsort(-merits, kind="stable")[:20].tolist()
        for at in candidates:
            merits[at] += 0.3 * punctuation_strength(self._written[int(words[at]) - 1])
        return int(words[merits.argmax()])

    def _place_anchors(self, partners: np.ndarray) -> None:
        """An anchor has most of its letters right, and close together."""
        position = 0
        for index, key in enumerate(self._keys):
            own = partners[position : position + len(key)].tolist()
            position += len(key)
            pairs = [(letter, partner) for letter, partner in zip(key, own, strict=True) if partner >= 0]
            if 2 * sum(letter == self._heard_text[partner] for letter, partner in pairs) > len(key):
                self._firsts[index], self._ends[index] = pairs[0][1], pairs[-1][1] + 1
                self._is_anchor[index] = self._ends[index] - self._firsts[index] < len(key) + PASSAGE_LETTERS

    def _passages(self) -> Iterator[Stretch]:
        """Also gives the words between anchors their share of the letters there."""
        first_word = first_letter = word = letter = 0  # of the present passage, and after the latest anchor
        for anchor in [*np.flatnonzero(self._is_anchor).tolist(), len(self._keys)]:
            is_last = anchor == len(self._keys)
            next_letter = len(self._heard_text) if is_last else self._firsts[anchor]
            between = Stretch(range(word, anchor), range(letter, next_letter), False)
            self._share_letters(between)
            written, heard = len(self.written_letters(between)), len(between.letters)
            if abs(written - heard) >= PASSAGE_LETTERS or min(written, heard) >= _UNLIKE_LETTERS:
                if word > first_word:
                    yield Stretch(range(first_word, word), range(first_letter, letter), True)
                yield between
                first_word, first_letter = anchor, next_letter
            if not is_last:
                word, letter = anchor + 1, self._ends[anchor]
        rest = Stretch(range(first_word, len(self._keys)), range(first_letter, len(self._heard_text)), True)
        if rest.words or rest.letters:
            yield rest._replace(agrees=bool(rest.words and rest.letters))

    def _share_letters(self, stretch: Stretch) -> None:
        if stretch.words:
            sizes = np.cumsum([0, *(len(self._keys[word]) for word in stretch.words)])
            borders = stretch.letters.start + sizes * len(stretch.letters) // max(sizes[-1], 1)
            self._firsts[stretch.words], self._ends[stretch.words] = borders[:-1], borders[1:]
