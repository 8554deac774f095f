"""Guessing pronunciations with a joint-sequence model (Bisani and Ney, 2008), learnt from a lexicon.

A graphone is one letter with the zero, one or two phones that it stands for. EM finds how each entry splits into
graphones, and an n-gram over those gives the likeliest ones for new letters.
"""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from runtime.formats.lexicon import Phones, Pronunciations
from runtime.jit import jit
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel
from runtime.text.ngram.tables import Tables, step

_MOST_PHONES = 2  # of one letter
_LONGEST_WORD = 60  # letters; the probability of a longer entry could underflow
_EM_ROUNDS = 8
_ORDER = 6
_BEAM = 24


class _Entries(NamedTuple):
    """Entry n has `letters[letter_bounds[n] : letter_bounds[n + 1]]`, and its rows of `sounds` likewise."""

    letters: np.ndarray
    letter_bounds: np.ndarray
    sounds: np.ndarray  # [rows, 3]: in an entry's row j, the numbers of its 0, 1 and 2 phones that end before phone j
    sound_bounds: np.ndarray


class LetterToSound:
    def __init__(self, lexicon: Pronunciations) -> None:
        pairs = [
            (word.lower(), phones)
            for word, variants in lexicon.items()
            for phones in variants
            if len(phones) <= _MOST_PHONES * len(word) and len(word) <= _LONGEST_WORD
        ]
        self._tokens: dict[str, np.ndarray] = {}  # the graphones of each letter
        if not pairs:
            return
        letters = sorted({letter for word, _ in pairs for letter in word})
        entries, sounds = _numbered(pairs, letters)
        graphones = _split_into_graphones(entries, len(letters), len(sounds))
        names = list(map(str, graphones.tolist()))
        bounds = itertools.pairwise(entries.letter_bounds.tolist())
        self._lm = NgramModel(estimate((names[begin:end] for begin, end in bounds), _ORDER))
        self._phones: dict[int, Phones] = {}
        by_letter: dict[str, list[int]] = {}
        for name, token in self._lm.known_words().items():
            letter, sound = divmod(int(name), len(sounds))
            by_letter.setdefault(letters[letter], []).append(token)
            self._phones[token] = sounds[sound]
        self._tokens = {letter: np.array(tokens) for letter, tokens in by_letter.items()}

    def __call__(self, word: str) -> Phones:
        """Empty if the word has a letter or a digit that the lexicon never had, even without its accent."""
        letters = list(self._known_letters(word.lower()))
        if not letters or not all(letter in self._tokens for letter in letters):
            return ()
        choices = [self._tokens[letter] for letter in letters]
        bounds = np.cumsum([0, *map(len, choices)])
        for tokens in _likeliest(self._lm.tables, self._lm.start, self._lm.end, np.concatenate(choices), bounds):
            if phones := tuple(phone for token in tokens.tolist() for phone in self._phones[token]):
                return phones
        return ()

    def _known_letters(self, word: str) -> Iterator[str]:
        """Accents and punctuation that the lexicon lacks are dropped."""
        for letter in word:
            parts = letter if letter in self._tokens else unicodedata.normalize("NFKD", letter)
            yield from (part for part in parts if part in self._tokens or part.isalnum())


def _numbered(pairs: Sequence[tuple[str, Phones]], letters: Sequence[str]) -> tuple[_Entries, list[Phones]]:
    """The entries, and the phones that each number in their `sounds` stands for."""
    letter_numbers = {letter: number for number, letter in enumerate(letters)}
    numbers: dict[Phones, int] = {(): 0}
    sounds = [
        numbers.setdefault(phones[max(end - count, 0) : end], len(numbers))
        for _, phones in pairs
        for end in range(len(phones) + 1)
        for count in range(_MOST_PHONES + 1)
    ]
    entries = _Entries(
        letters=np.array([letter_numbers[letter] for word, _ in pairs for letter in word]),
        letter_bounds=np.cumsum([0, *(len(word) for word, _ in pairs)]),
        sounds=np.array(sounds).reshape(-1, _MOST_PHONES + 1),
        sound_bounds=np.cumsum([0, *(len(phones) + 1 for _, phones in pairs)]),
    )
    return entries, list(numbers)


def _split_into_graphones(entries: _Entries, letters: int, sounds: int) -> np.ndarray:
    """For each letter of each entry, `letter * sounds + sound`."""
    probabilities = np.full((letters, sounds), 0.01)  # p(sound | letter)
    probabilities[:, entries.sounds[entries.sound_bounds[:-1] + 1, 1]] = 0.1  # single phones are the rule
    chosen = np.zeros(len(entries.letters), np.int64)
    for _ in range(_EM_ROUNDS):
        counts = np.full_like(probabilities, 1e-3)
        _align(entries, probabilities, counts, chosen)
        probabilities = counts / counts.sum(axis=1, keepdims=True)
    return entries.letters * sounds + chosen


@jit
def _align(entries: _Entries, probabilities: np.ndarray, counts: np.ndarray, chosen: np.ndarray) -> None:
    """Adds the expected `counts` [letters, sounds], and notes a likely sound for each letter in `chosen`."""
    for n in range(len(entries.letter_bounds) - 1):
        first = entries.letter_bounds[n]
        letters = entries.letters[first : entries.letter_bounds[n + 1]]
        sounds = entries.sounds[entries.sound_bounds[n] : entries.sound_bounds[n + 1]]
        forward = np.zeros((len(letters) + 1, len(sounds)))  # [i, j]: i letters have given j phones
        forward[0, 0] = 1
        for i in range(len(letters)):
            for j in range(len(sounds)):
                for k in range(min(j, _MOST_PHONES) + 1):
                    forward[i + 1, j] += forward[i, j - k] * probabilities[letters[i], sounds[j, k]]
        backward = np.zeros((len(letters) + 1, len(sounds)))
        backward[-1, -1] = 1 / max(forward[-1, -1], 1e-300)
        on_path = len(sounds) - 1
        for i in range(len(letters) - 1, -1, -1):
            best, best_count = -1.0, 0
            for j in range(len(sounds)):
                for k in range(min(j, _MOST_PHONES) + 1):
                    onward = probabilities[letters[i], sounds[j, k]] * backward[i + 1, j]
                    backward[i, j - k] += onward
                    posterior = forward[i, j - k] * onward
                    counts[letters[i], sounds[j, k]] += posterior
                    if j == on_path and posterior > best:
                        best, best_count = posterior, k
            chosen[first + i] = sounds[on_path, best_count]
            on_path -= best_count


@jit
def _likeliest(tables: Tables, start: int, end: int, choices: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """A beam search: tokens [hypotheses, letters], best first. Letter i has `choices[bounds[i] : bounds[i + 1]]`."""
    length = len(bounds) - 1
    states, scores, paths = np.full(1, start), np.zeros(1), np.zeros((1, length), np.int64)
    for i in range(length):
        width = bounds[i + 1] - bounds[i]
        targets, totals = np.empty(len(states) * width, np.int64), np.empty(len(states) * width)
        for candidate in range(len(totals)):
            log_prob, state = step(tables, states[candidate // width], choices[bounds[i] + candidate % width])
            if i == length - 1:
                log_prob += step(tables, state, end)[0]
            targets[candidate], totals[candidate] = state, scores[candidate // width] + log_prob
        kept = min(_BEAM, len(totals))
        states, scores, earlier = np.empty(kept, np.int64), np.empty(kept), paths
        paths = np.zeros((kept, length), np.int64)
        for rank in range(kept):
            best = totals.argmax()
            states[rank], scores[rank], totals[best] = targets[best], totals[best], -np.inf
            for position in range(i):
                paths[rank, position] = earlier[best // width, position]
            paths[rank, i] = choices[bounds[i] + best % width]
    return paths
