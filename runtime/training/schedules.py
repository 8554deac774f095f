"""Learning rates. They are a function of the position and of past scores, so a resumed run needs no state for them."""

import math
from collections.abc import Iterable, Mapping

from runtime import specs
from runtime.formats.learning_rates import EpochData
from runtime.specs.training import Schedule
from runtime.training.selection import score_key


def learning_rate(
    schedule: Schedule, *, epoch: int, updates: int, progress: float, history: Mapping[int, EpochData]
) -> float:
    """The rate for an update in `epoch`, after `updates` others, with the share `progress` of the training done."""
    match schedule:
        case specs.Constant():
            return schedule.rate
        case specs.OneCycle():
            return schedule.peak * (schedule.floor + (1 - schedule.floor) * _cycle(schedule, progress))
        case specs.InverseSqrt():
            warmed = (updates + 1) / schedule.warmup_steps
            return schedule.peak * min(warmed, warmed**-0.5)
        case specs.PerEpoch():
            return schedule.rates[min(epoch, len(schedule.rates)) - 1]
        case specs.Newbob():
            return _newbob(schedule, epoch, history)
    raise NotImplementedError(type(schedule).__name__)


def check_schedule(schedule: Schedule, score_names: Iterable[str]) -> None:
    """Refuse at the start a schedule that watches a score which no epoch will have."""
    if isinstance(schedule, specs.Newbob):
        score_key({1: EpochData(None, dict.fromkeys(score_names, 0.0))}, schedule.key)


def _cycle(schedule: specs.OneCycle, progress: float) -> float:
    """From 0 to 1 and back."""
    if progress < schedule.warmup:
        return progress / schedule.warmup
    left = (1 - progress) / (1 - schedule.warmup)
    return left if schedule.decay == "linear" else (1 - math.cos(math.pi * left)) / 2


def _newbob(schedule: specs.Newbob, epoch: int, history: Mapping[int, EpochData]) -> float:
    if epoch <= len(schedule.first_rates):
        return schedule.first_rates[epoch - 1]
    if epoch - 1 not in history:
        return schedule.rate
    rate = history[epoch - 1].learning_rate or schedule.rate
    watched = [e for e in range(epoch - 1 - schedule.window, epoch) if e in history]
    if len(watched) < 2 or (epoch - 1) % schedule.interval:
        return rate
    key = score_key(history, schedule.key)
    scores = [history[e].error[key] for e in watched]
    changes = [
        (new - old) / (abs(new) or 1 if schedule.relative else 1) for old, new in zip(scores, scores[1:], strict=False)
    ]
    if sum(changes) / len(changes) <= schedule.threshold:
        return rate
    return max(rate * schedule.decay, schedule.min_rate)
