"""From one N-best file for each score, and references, to `Lists`."""

import collections
import contextlib
import gc
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from runtime.errors import DataError, abridged
from runtime.formats.search_output import read_nbest
from runtime.formats.text import FilePath
from runtime.formats.transcripts import read_transcripts
from runtime.tuning.lists import Groups, Lists

_LARGEST_SCORE = 1e100  # Some tools write the largest float for "impossible", which would overflow in a sum.

_Hypotheses = dict[str, Sequence[str]]


@dataclass(frozen=True)
class TuningSet:
    lists: Lists  # without the hypotheses that cannot win
    words: int  # in the references
    oracle: int  # errors, if the best of all listed hypotheses were chosen
    worst: int
    not_finite: int  # hypotheses with an infinite or NaN score


@contextlib.contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """The collector would visit every hypothesis again and again, for a fifth of the time, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_cycle_collection()
def load_tuning_set(score_files: Sequence[FilePath], reference_file: FilePath) -> TuningSet:
    """Hypotheses keep the order of the first file, which decides ties."""
    first_file = score_files[0]
    hypotheses, first_scores = _read_lists(first_file)
    if not hypotheses:
        raise DataError(f"{first_file} holds no utterances.")
    references = read_transcripts(reference_file)
    _check_utterances(references, reference_file, hypotheses, first_file)
    words = sum(len(text.split()) for text in references.values())
    if not words:
        raise DataError(f"The references in {reference_file} hold no words, so there is no error rate to lower.")

    rows = [_joined(first_scores, hypotheses)]
    rows += [_matching_scores(file, hypotheses, first_file) for file in score_files[1:]]
    scores = np.stack(rows)
    errors = np.array([count for tag, texts in hypotheses.items() for count in _errors(texts, references[tag])])
    groups = Groups(np.array([len(texts) for texts in hypotheses.values()]))

    is_finite = np.isfinite(scores).all(axis=0)
    everything = Lists(np.nan_to_num(scores).clip(-_LARGEST_SCORE, _LARGEST_SCORE), errors, groups)
    can_win = is_finite.copy()
    can_win[groups.argmax(2 * is_finite + ~np.isnan(scores).any(axis=0))] = True  # Some hypothesis has to.
    not_finite = int((~is_finite).sum())
    return TuningSet(everything.restricted(can_win), words, everything.oracle(), everything.worst(), not_finite)


def _read_lists(file: FilePath) -> tuple[_Hypotheses, dict[str, Sequence[float]]]:
    """Words and scores by utterance. An empty list means that nothing was recognised."""
    hypotheses: _Hypotheses = {}
    scores: dict[str, Sequence[float]] = {}
    for tag, entries in read_nbest(file).items():
        scores[tag], hypotheses[tag] = zip(*(entries or [(0.0, "")]), strict=True)
    return hypotheses, scores


def read_scores(files: Sequence[FilePath]) -> tuple[_Hypotheses, np.ndarray]:
    """The hypotheses of each utterance in the order of the first file, and their scores, [files, hypotheses]."""
    hypotheses, first_scores = _read_lists(files[0])
    others = [_matching_scores(file, hypotheses, files[0]) for file in files[1:]]
    return hypotheses, np.stack([_joined(first_scores, hypotheses), *others])


def _joined(scores: Mapping[str, Sequence[float]], order: _Hypotheses) -> np.ndarray:
    return np.fromiter(itertools.chain.from_iterable(scores[tag] for tag in order), np.float64)


def _matching_scores(file: FilePath, wanted: _Hypotheses, wanted_file: FilePath) -> np.ndarray:
    hypotheses, scores = _read_lists(file)
    _check_utterances(hypotheses, file, wanted, wanted_file)
    for tag, texts in wanted.items():
        if hypotheses[tag] != texts:
            try:
                scores[tag] = [scores[tag][position] for position in _positions(texts, hypotheses[tag])]
            except DataError as error:
                raise DataError(
                    f"{file} and {wanted_file} list different hypotheses for {tag!r}: {error}. "
                    "All files must score the same N-best lists."
                ) from None
    return _joined(scores, wanted)


def _positions(wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Where each of `wanted` stands in `found`. Hypotheses that spell the same words are matched in their order."""
    unused = collections.defaultdict(list)
    for position, text in enumerate(found):
        unused[" ".join(text.split())].append(position)
    positions = []
    for text in wanted:
        if not (candidates := unused[" ".join(text.split())]):
            raise DataError(f"the former lacks {text!r}")
        positions.append(candidates.pop(0))
    if surplus := [text for text, left in unused.items() if left]:
        raise DataError(f"the latter lacks {surplus[0]!r}")
    return positions


def _check_utterances(
    one: Mapping[str, object], one_file: FilePath, other: Mapping[str, object], other_file: FilePath
) -> None:
    for has, has_file, lacks, lacks_file in ((other, other_file, one, one_file), (one, one_file, other, other_file)):
        if absent := [repr(tag) for tag in has if tag not in lacks]:
            raise DataError(
                f"{lacks_file} lacks {len(absent)} utterance(s) of {has_file}: {abridged(absent)}. "
                "All files must cover the same utterances."
            )


def _errors(hypotheses: Sequence[str], reference: str) -> list[int]:
    """Edit distances in words."""
    words = reference.split()
    return [Levenshtein.distance(words, text.split()) for text in hypotheses]
