"""What every search takes and returns."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class LabelTime(NamedTuple):
    start: float  # frames
    end: float
    log_prob: float


class Pruning(NamedTuple):
    size: int  # hypotheses kept after each step
    threshold: float  # nats; a hypothesis this far behind the best one is dropped
    candidates: int  # labels tried in each step: those that the acoustic model likes best


class Hypothesis(NamedTuple):
    labels: tuple[int, ...]  # without blanks and without the end of sentence
    scores: dict[str, float]  # by name, unscaled; higher is better


def combine(scores: Mapping[str, float], scales: Mapping[str, float]) -> float:
    """The scaled sum. A score whose scale is zero has no say, even if it is infinite."""
    return sum((scales[name] * score for name, score in scores.items() if scales[name]), 0.0)


def best_first(hypotheses: Iterable[Hypothesis], scales: Mapping[str, float]) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -combine(hypothesis.scores, scales))
