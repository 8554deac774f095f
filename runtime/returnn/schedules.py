"""Newbob with RETURNN's two further options."""

import dataclasses
import itertools
from collections.abc import Sequence

from runtime.returnn import specs
from runtime.training.protocols import Moment
from runtime.training.schedules import Newbob
from runtime.training.selection import score_key


class PatientNewbob:
    def __init__(self, spec: specs.PatientNewbob, score_names: Sequence[str]) -> None:
        self.spec, self.score_names = spec, score_names
        self.usual = Newbob(spec, score_names)

    def __call__(self, at: Moment) -> float:
        spec = self.spec
        if at.epoch <= len(spec.first_rates) or at.epoch - 1 not in at.history:
            return self.usual(at)
        recent = [data.learning_rate or spec.rate for epoch, data in sorted(at.history.items())]
        lasted = len(list(itertools.takewhile(recent[-1].__eq__, reversed(recent))))
        if lasted < spec.min_epochs:
            return recent[-1]
        if spec.full_rate is None or not spec.relative:
            return self.usual(at)
        return Newbob(spec.replace(relative=False), self.score_names)(self._with_summed_changes(at, spec.full_rate))

    def _with_summed_changes(self, at: Moment, full_rate: float) -> Moment:
        """A history whose score moves by the weighted relative changes, so that plain differences give those."""
        key, history, total = score_key(at.history, self.spec.key), {}, 0.0
        for epoch, data in sorted(at.history.items()):
            old, new = at.history.get(epoch - 1, data).error[key], data.error[key]
            total += (new - old) / (abs(new) or 1) * full_rate / (data.learning_rate or full_rate)
            history[epoch] = dataclasses.replace(data, error={**data.error, key: total})
        return dataclasses.replace(at, history=history)
