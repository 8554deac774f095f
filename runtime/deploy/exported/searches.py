"""A search for each layout of an export. They find what those of `runtime.search` find with the checkpoint.

`encoded` holds the outputs of the main file for one utterance, each with a batch axis of 1.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from runtime.deploy.exported.files import Arrays, OnnxFile
from runtime.search.hypothesis import Hypothesis, LabelTime, Pruning
from runtime.specs import BeamSearch, LexiconSearch, Ngram, Search
from runtime.text.lexicon import Variants
from runtime.text.tokenizer import Tokenizer


class Found(NamedTuple):
    hypotheses: list[Hypothesis]  # best first
    label_times: Callable[[], list[LabelTime]]  # of the best
    words: Sequence[str] | None = None  # what the labels stand for, if that is not the tokenizer's


class ExportedSearch(Protocol):
    def __call__(self, encoded: Arrays, frames: int) -> Found: ...


class CtcSearch:
    def __init__(self, main: OnnxFile, metadata: Mapping[str, Any], tokenizer: Tokenizer, search: Search) -> None:
        self._search = _prefix_search(search, tokenizer) if isinstance(search, BeamSearch) else _greedy_ctc

    def __call__(self, encoded: Arrays, frames: int) -> Found:
        log_probs = encoded["output"][0, :frames]  # [T, V+1]
        hypotheses = self._search(log_probs)
        return Found(hypotheses, lambda: align_ctc(log_probs, hypotheses[0].labels) or [])


def _greedy_ctc(log_probs: np.ndarray) -> list[Hypothesis]:
    best = log_probs.argmax(1)
    emitted = (best != log_probs.shape[1] - 1) & (np.diff(best, prepend=-1) != 0)
    return [_hypothesis(best[emitted].tolist(), log_probs.max(1).sum(dtype=np.float64))]


def _prefix_search(search: BeamSearch, tokenizer: Tokenizer) -> Callable[[np.ndarray], list[Hypothesis]]:
    from runtime.search.ctc_prefix import CtcPrefixSearch  # these import numba
    from runtime.search.fusing import LoadedNgram, load_label_prior

    lm = LoadedNgram(search.lm).label_ngram(tokenizer) if isinstance(search.lm, Ngram) else None
    prior = None if search.prior is None else load_label_prior(search.prior, tokenizer)
    pruning = Pruning(search.size, search.threshold, search.candidates)
    return CtcPrefixSearch(len(tokenizer), pruning, search.all_scales(), lm, prior)


class CtcLexiconSearch:
    def __init__(self, tokenizer: Tokenizer, search: LexiconSearch) -> None:
        from runtime.search.lexicon.decoder import LexiconDecoder  # these import numba
        from runtime.search.lexicon.topology import CtcTopology

        self._decoder = LexiconDecoder(search, tokenizer, CtcTopology())

    def __call__(self, encoded: Arrays, frames: int) -> Found:
        log_probs = encoded["output"][0, :frames]  # [T, V+1]
        trace = self._decoder.trace(log_probs)

        def word_times() -> list[LabelTime]:
            return [_time_word(log_probs, *word) for word in self._decoder.best_words(trace)]

        return Found(self._decoder.nbest(trace), word_times, self._decoder.words)


def _time_word(log_probs: np.ndarray, variants: Variants, frames: slice) -> LabelTime:
    """By the likeliest of its variants that fit into `frames`."""
    paths = [path for labels, _ in variants if (path := align_ctc(log_probs[frames], labels))]
    times = [
        LabelTime(frames.start + path[0].start, frames.start + path[-1].end, sum(time.log_prob for time in path))
        for path in paths
    ]
    return max(times, key=lambda time: time.log_prob)


def _ctc_search(main: OnnxFile, metadata: Mapping[str, Any], tokenizer: Tokenizer, search: Search) -> ExportedSearch:
    if isinstance(search, LexiconSearch):
        return CtcLexiconSearch(tokenizer, search)
    return CtcSearch(main, metadata, tokenizer, search)


class TransducerSearch:
    """Greedy."""

    def __init__(self, main: OnnxFile, metadata: Mapping[str, Any], tokenizer: Tokenizer, search: Search) -> None:
        self._predictor, self._joint, self._blank = main.part("predictor"), main.part("joint"), len(tokenizer)
        self._is_monotonic = metadata.get("monotonic", False)
        self._labels_per_frame = metadata["frame_seconds"] * search.max_labels_per_second

    def __call__(self, encoded: Arrays, frames: int) -> Found:
        most = frames if self._is_monotonic else math.ceil(frames * self._labels_per_frame)
        predicted, states = self._predictor.step(self._blank, self._predictor.first_states(), {})
        labels: list[int] = []
        times, am, frame = [], 0.0, 0
        while frame < frames:
            [log_probs] = self._joint({**predicted, "frames": encoded["frames"][:, frame]})["output"]  # [V+1]
            best = int(log_probs.argmax()) if len(labels) < most else self._blank
            am += float(log_probs[best])
            if best != self._blank:
                labels.append(best)
                times.append(LabelTime(frame, frame + 1, float(log_probs[best])))
                predicted, states = self._predictor.step(best, states, {})
            if best == self._blank or self._is_monotonic:
                frame += 1
        return Found([_hypothesis(labels, am)], lambda: times)


class AttentionSearch:
    """Greedy. Times come from the CTC outputs, where there are any and they allow the labels."""

    def __init__(self, main: OnnxFile, metadata: Mapping[str, Any], tokenizer: Tokenizer, search: Search) -> None:
        self._decoder, self._end = main.part("decoder"), len(tokenizer)
        self._labels_per_frame = metadata["frame_seconds"] * search.max_labels_per_second

    def __call__(self, encoded: Arrays, frames: int) -> Found:
        most, states = math.ceil(frames * self._labels_per_frame), self._decoder.first_states()
        labels: list[int] = []
        scores = []  # of each label, and of the end
        while True:
            outputs, states = self._decoder.step(labels[-1] if labels else self._end, states, encoded)
            [log_probs] = outputs["output"]  # [V+1]
            best = int(log_probs.argmax()) if len(labels) < most else self._end
            scores.append(float(log_probs[best]))
            if best == self._end:
                break
            labels.append(best)

        def label_times() -> list[LabelTime]:
            times = align_ctc(encoded["output"][0, :frames], labels) if "output" in encoded else None
            if times is None:
                edges = np.linspace(0, frames, len(labels) + 1).tolist()
                return list(map(LabelTime, edges, edges[1:], scores))
            return [time._replace(log_prob=score) for time, score in zip(times, scores[:-1], strict=True)]

        return Found([_hypothesis(labels, sum(scores))], label_times)


SEARCHES: dict[str, Callable[[OnnxFile, Mapping[str, Any], Tokenizer, Search], ExportedSearch]] = {
    "ctc": _ctc_search,
    "transducer": TransducerSearch,
    "attention": AttentionSearch,
}


def _hypothesis(labels: Sequence[int], am: float) -> Hypothesis:
    return Hypothesis(tuple(labels), {"am": float(am), "length": float(len(labels))})


def align_ctc(log_probs: np.ndarray, labels: Sequence[int]) -> list[LabelTime] | None:
    """Viterbi through `log_probs` [T, V+1], if a path exists. A label is as likely as its best frame."""
    classes = np.full(2 * len(labels) + 1, log_probs.shape[1] - 1)  # [S]: a blank before and after each label
    classes[1::2] = labels
    skip_costs = np.where(classes[2:] != classes[:-2], 0.0, -np.inf)  # only between two different labels
    scores = np.full(len(classes), -np.inf)
    scores[0] = 0.0  # before the first frame
    arrivals = np.full((3, len(classes)), -np.inf)  # by staying, by a step and by a skip
    moves = np.empty((len(log_probs), len(classes)), np.int8)
    for time, frame in enumerate(log_probs):
        arrivals[0], arrivals[1, 1:], arrivals[2, 2:] = scores, scores[:-1], scores[:-2] + skip_costs
        moves[time] = arrivals.argmax(0)
        scores = arrivals.max(0) + frame[classes]

    state = max(len(classes) - 2, 0) + int(scores[-2:].argmax())
    if not np.isfinite(scores[state]):
        return None
    path = np.empty(len(log_probs), int)
    for time in reversed(range(len(log_probs))):
        path[time] = state
        state -= int(moves[time, state])
    edges = np.searchsorted(path, np.arange(1, len(classes))).reshape(-1, 2).tolist()  # [U, 2]
    return [
        LabelTime(start, end, float(log_probs[start:end, label].max()))
        for label, (start, end) in zip(labels, edges, strict=True)
    ]
