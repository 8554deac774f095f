"""From one N-best file for each score, and references, to `Lists`."""

import collections
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from runtime.errors import DataError, abridged
from runtime.formats.search_output import read_nbest_columns
from runtime.formats.text import FilePath
from runtime.formats.transcripts import read_transcripts
from runtime.scoring.measures import Measure, measure_of
from runtime.specs import Normalization
from runtime.text.normalization import Normalizer
from runtime.tuning.lists import Groups, Lists

_LARGEST_SCORE = 1e100  # Some tools write the largest float for "impossible", which would overflow in a sum.

_Hypotheses = dict[str, list[str]]
_Splitter = Callable[[str], list[str]]  # from a text to the words that are compared


@dataclass(frozen=True)
class TuningSet:
    lists: Lists  # without the hypotheses that cannot win
    words: int  # in the references
    oracle: int  # errors, if the best of all listed hypotheses were chosen
    worst: int
    not_finite: int  # hypotheses with an infinite or NaN score
    measure: Measure


def load_tuning_set(
    score_files: Sequence[FilePath], reference_file: FilePath, rules: Normalization, unused: np.ndarray
) -> TuningSet:
    """`unused` [files] marks the scores whose scale is zero."""
    hypotheses, scores = read_scores(score_files)
    if not hypotheses:
        raise DataError(f"{score_files[0]} holds no utterances.")
    references = read_transcripts(reference_file)
    _check_utterances(references, reference_file, hypotheses, score_files[0])
    split: _Splitter = str.split if rules == Normalization() else Normalizer(rules)
    lengths = [len(word) for text in references.values() for word in split(text)]
    words = len(lengths)
    if not words:
        raise DataError(f"The references in {reference_file} hold no words, so there is no error rate to lower.")

    errors = [count for tag, texts in hypotheses.items() for count in _errors(texts, references[tag], split)]
    groups = Groups(np.array([len(texts) for texts in hypotheses.values()]))
    finite_scores, flaws = split_flaws(scores, unused)
    everything = Lists(finite_scores, np.array(errors), groups)

    can_win = flaws == 0
    can_win[groups.argmax(-flaws)] = True  # Some hypothesis has to.
    not_finite = int(np.count_nonzero(flaws))
    measure = measure_of(rules.split_characters, words, sum(lengths))
    return TuningSet(
        everything.restricted(can_win), words, everything.oracle(), everything.worst(), not_finite, measure
    )


def split_flaws(scores: np.ndarray, unused: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores [files, hypotheses] that can be summed, and each hypothesis's flaw, which outweighs any sum.

    The flaw is 2 with a NaN, 1 with an infinite score, and otherwise 0. Files that are `unused` have no say.
    """
    used = scores[~unused]
    flaws = np.where(np.isfinite(used).all(axis=0), 0, 1) + np.isnan(used).any(axis=0)
    return np.nan_to_num(scores).clip(-_LARGEST_SCORE, _LARGEST_SCORE), flaws


def read_scores(files: Sequence[FilePath]) -> tuple[_Hypotheses, np.ndarray]:
    """The hypotheses that all files list, in the order of the first, and their scores [files, hypotheses]."""
    hypotheses, scores = _read_lists(files[0])
    others = [_matching_scores(file, hypotheses, files[0]) for file in files[1:]]
    return hypotheses, np.stack([_joined(scores, hypotheses), *others])


def _read_lists(file: FilePath) -> tuple[_Hypotheses, dict[str, list[float]]]:
    """Words and scores by utterance. An empty list means that nothing was recognised."""
    columns = read_nbest_columns(file)
    ends = itertools.accumulate(columns.sizes)
    spans = {tag: slice(end - size, end) for tag, size, end in zip(columns.tags, columns.sizes, ends, strict=True)}
    hypotheses = {tag: columns.words[span] or [""] for tag, span in spans.items()}
    return hypotheses, {tag: columns.scores[span] or [0.0] for tag, span in spans.items()}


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


def _errors(hypotheses: Sequence[str], reference: str, split: _Splitter) -> list[int]:
    """Edit distances in words."""
    words = split(reference)
    return [Levenshtein.distance(words, split(text)) for text in hypotheses]
