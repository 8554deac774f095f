"""How likely the links of a lattice are, and with them the words of its best path."""

import collections
import math
from typing import NamedTuple

import numpy as np

from runtime.formats.lattice import Lattice, Link
from runtime.lattices.paths import best_path, link_weights


class ConfidentWord(NamedTuple):
    text: str
    start: float  # seconds into the utterance
    end: float
    confidence: float


def link_posteriors(lattice: Lattice, sharpness: float = 1.0) -> list[float]:
    """The probability that the path runs through each link, by the forward-backward algorithm.

    The scales are first divided by the larger of those of "am" and "lm". So it makes no difference whether a system
    scales its LM up by 12, as HTK does, or its acoustic model down, as Kaldi does.
    """
    unit = max(abs(lattice.scales.get(name, 0.0)) for name in ("am", "lm")) or 1.0
    weighted = [(link, own * sharpness / unit) for link, own in zip(lattice.links, link_weights(lattice), strict=True)]
    forward = [0.0] + [-math.inf] * lattice.end
    for link, own in weighted:
        forward[link.end] = np.logaddexp(forward[link.end], forward[link.start] + own)
    backward = [-math.inf] * lattice.end + [0.0]
    for link, own in reversed(weighted):
        backward[link.start] = np.logaddexp(backward[link.start], own + backward[link.end])
    return [math.exp(min(forward[link.start] + own + backward[link.end] - backward[0], 0.0)) for link, own in weighted]


def confident_words(lattice: Lattice, sharpness: float = 1.0) -> list[ConfidentWord]:
    """The words of the best path.

    A word's probability is spread over links with slightly different times and neighbours. So its confidence is the
    largest sum, at any moment while it lasts, of the posteriors of the links with that word (Wessel et al., 2001).
    """
    spans = collections.defaultdict(list)
    for link, posterior in zip(lattice.links, link_posteriors(lattice, sharpness), strict=True):
        for word, start, end in _timed_words(lattice, link):
            spans[word].append((start, end, posterior))
    words = []
    for link in best_path(lattice):
        for word, start, end in _timed_words(lattice, link):
            starts, ends, posteriors = np.array(spans[word]).T  # [links]
            moments = np.unique(starts[(starts == start) | ((start < starts) & (starts < end))])[:, None]
            is_spoken = (starts == moments) | ((starts < moments) & (moments < ends))  # [moments, links]
            words.append(ConfidentWord(word, start, end, min(float((is_spoken @ posteriors).max()), 1.0)))
    return words


def _timed_words(lattice: Lattice, link: Link) -> list[tuple[str, float, float]]:
    """The words of a phrase share its time evenly."""
    words, start = link.word.split(), lattice.times[link.start]
    end = max(lattice.times[link.end], start)
    borders = [start + (end - start) * index / len(words) for index in range(len(words))] + [end]
    return list(zip(words, borders, borders[1:], strict=False))
