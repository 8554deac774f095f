"""How far the word boundaries of one CTM file lie from those of another."""

import logging
from collections import defaultdict

import numpy as np

from runtime.errors import DataError, abridged
from runtime.formats.atomic import write_json
from runtime.formats.nist import TimedWord, read_ctm
from runtime.formats.text import FilePath
from runtime.specs.configs.alignment import CompareWordTimesConfig

log = logging.getLogger(__name__)

_TOLERANCES_MS = (20, 50, 100)


def run(config: CompareWordTimesConfig) -> None:
    found, true = _by_track(config.word_times), _by_track(config.reference)
    if differing := [name for name, words in found.items() if _text(words) != _text(true.get(name, []))]:
        raise DataError(
            f"{config.word_times} and {config.reference} hold different words for {abridged(differing)}. "
            "Both must time the same transcripts."
        )
    if not found:
        raise DataError(f"{config.word_times} holds no words")
    errors = np.abs(np.concatenate([_milliseconds(words) - _milliseconds(true[name]) for name, words in found.items()]))
    result = {
        "version": 1,
        "words": len(errors),
        "words_left_out": sum(map(len, true.values())) - len(errors),
        "mean_error_ms": round(float(errors.mean()), 1),
        "median_error_ms": round(float(np.median(errors)), 1),
        "percent_within_ms": {str(limit): round(100 * float((errors <= limit).mean()), 1) for limit in _TOLERANCES_MS},
    }
    write_json(config.output_file, result)
    log.info("Word boundaries are off by %s ms on average, over %d words", result["mean_error_ms"], len(errors))


def _by_track(path: FilePath) -> dict[str, list[TimedWord]]:
    tracks = defaultdict(list)
    for word in sorted(read_ctm(path), key=lambda word: word.start):
        tracks[f"{word.recording} {word.channel}"].append(word)
    return tracks


def _text(words: list[TimedWord]) -> list[str]:
    return [word.word for word in words]


def _milliseconds(words: list[TimedWord]) -> np.ndarray:
    """[words, 2]: starts and ends."""
    return np.round([(1000 * word.start, 1000 * (word.start + word.duration)) for word in words])
