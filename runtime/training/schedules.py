"""Learning rates. They are a function of the position and of past scores, so a resumed run needs no state for them."""

import dataclasses
import math
from collections.abc import Sequence

from runtime import specs
from runtime.errors import MeropeError
from runtime.formats.learning_rates import EpochData
from runtime.parts import build_part
from runtime.training.protocols import Moment, Schedule
from runtime.training.selection import score_key


def build_schedule(spec: specs.Schedule | specs.Ref, score_names: Sequence[str]) -> Schedule:
    return build_part(spec, Schedule, offered={"score_names": score_names})


def learning_rate(schedule: Schedule, at: Moment) -> float:
    rate = schedule(at)
    if rate is None or not 0 <= rate < math.inf:
        raise MeropeError(
            f"The schedule gives the rate {rate} in epoch {at.epoch}, after {at.updates} updates. "
            "It must return a finite number that is not negative."
        )
    return float(rate)


@dataclasses.dataclass
class Constant:
    spec: specs.Constant

    def __call__(self, at: Moment) -> float:
        return self.spec.rate


@dataclasses.dataclass
class OneCycle:
    spec: specs.OneCycle

    def __call__(self, at: Moment) -> float:
        return self.spec.peak * (self.spec.floor + (1 - self.spec.floor) * self._cycle(at.progress))

    def _cycle(self, progress: float) -> float:
        """From 0 to 1 and back."""
        if progress < self.spec.warmup:
            return progress / self.spec.warmup
        left = (1 - progress) / (1 - self.spec.warmup)
        return left if self.spec.decay == "linear" else (1 - math.cos(math.pi * left)) / 2


@dataclasses.dataclass
class InverseSqrt:
    spec: specs.InverseSqrt

    def __call__(self, at: Moment) -> float:
        warmed = (at.updates + 1) / self.spec.warmup_steps
        return self.spec.peak * min(warmed, warmed**-0.5)


@dataclasses.dataclass
class Eden:
    """Yao et al., 2024, equation 8."""

    spec: specs.Eden

    def __call__(self, at: Moment) -> float:
        spec = self.spec
        by_updates = (1 + (at.updates / spec.decay_steps) ** 2) ** -0.25
        by_epochs = (1 + ((at.epoch - 1) / spec.decay_epochs) ** 2) ** -0.25
        warmed = at.updates / spec.warmup_steps if at.updates < spec.warmup_steps else 1.0
        return spec.rate * by_updates * by_epochs * (spec.warmup_start + (1 - spec.warmup_start) * warmed)


@dataclasses.dataclass
class PerEpoch:
    spec: specs.PerEpoch

    def __call__(self, at: Moment) -> float:
        return self.spec.rates[min(at.epoch, len(self.spec.rates)) - 1]


class Newbob:
    def __init__(self, spec: specs.Newbob, score_names: Sequence[str]) -> None:
        """A score that no epoch will have is refused here, at the start."""
        self.spec = spec
        score_key({1: EpochData(None, dict.fromkeys(score_names, 0.0))}, spec.key)

    def __call__(self, at: Moment) -> float:
        spec, last = self.spec, at.epoch - 1
        if at.epoch <= len(spec.first_rates):
            return spec.first_rates[last]
        if last not in at.history:
            return spec.rate
        rate = at.history[last].learning_rate or spec.rate
        watched = [epoch for epoch in range(last - spec.window, at.epoch) if epoch in at.history]
        if len(watched) < 2 or last % spec.interval:
            return rate
        key = score_key(at.history, spec.key)
        scores = [at.history[epoch].error[key] for epoch in watched]
        changes = [self._change(old, new) for old, new in zip(scores, scores[1:], strict=False)]
        if sum(changes) / len(changes) <= spec.threshold:
            return rate
        return max(rate * spec.decay, spec.min_rate)

    def _change(self, old: float, new: float) -> float:
        return (new - old) / (abs(new) or 1) if self.spec.relative else new - old
