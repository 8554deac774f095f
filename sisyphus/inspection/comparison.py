"""Compares two jobs, and wherever they read from different jobs of one class, those two in turn."""

import dataclasses
import functools
import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sisyphus.inspection.differences import Difference, affects_id, differences
from sisyphus.inspection.values import arguments_of
from sisyphus.registry import created_jobs
from sisyphus.store.folders import class_name, class_path


@dataclasses.dataclass(frozen=True)
class Change:
    """One reason why `job` has another id than `old_job`."""

    job: str
    old_job: str
    #: "argument"; "module" if the class has moved; "hashing" if the same arguments hash differently now;
    #: "unknown" if the arguments of one job cannot be read.
    kind: str
    #: Such as `training.schedule.peak`.
    argument: str = ""
    #: None where only the other job has the argument.
    old: str | None = None
    new: str | None = None
    #: How far it sets the jobs apart: exchanging a whole object weighs more than changing one number.
    weight: int = 1

    def essence(self) -> tuple:
        """Equal for one edit that shows in several jobs, as a model's size does in all that are given the model."""
        if self.kind != "argument":
            return self.kind, class_path(self.job)
        return self.argument.rpartition(".")[2], self.old, self.new


class Pair(NamedTuple):
    job: str
    old_job: str


class Step(NamedTuple):
    """What sets a pair of jobs apart, without looking further upstream."""

    changes: list[Change]
    #: The pairs of jobs that they read from, each with an argument that leads there.
    upstream: dict[Pair, str]


class Comparer:
    """Remembers what it has read and compared, so it is for one moment in time."""

    def __init__(self) -> None:
        self.arguments = functools.cache(arguments_of)
        self._steps: dict[Pair, Step] = {}
        self._relevance: dict[tuple, bool] = {}

    def step(self, pair: Pair) -> Step:
        if pair not in self._steps:
            self._steps[pair] = self._compare(pair)
        return self._steps[pair]

    def count(self) -> int:
        """How many pairs have been compared."""
        return len(self._steps)

    def walk(self, first: Pair) -> Iterator[Pair]:
        """The pair and all behind it, the nearest first."""
        pending, seen = [first], {first}
        for pair in pending:
            yield pair
            pending += [upstream for upstream in self.step(pair).upstream if upstream not in seen]
            seen.update(self.step(pair).upstream)

    def nearest(self, job: str, candidates: Sequence[str]) -> str | None:
        """The candidate that the smallest edits turn into `job`; of equals, the first.

        Only the candidate that is nearest so far is followed further, so most are never compared in full. None is
        nearer than one edit, so the first at that distance ends the search. Those that cannot be read would all seem
        to be there, and are the last resort.
        """
        walks = [self.walk(Pair(job, candidate)) for candidate in candidates]
        edits: list[dict[tuple, int]] = [{} for _ in candidates]
        queue = [(1, index) for index in range(len(candidates))]
        while queue:
            _, index = heapq.heappop(queue)
            if self.arguments(candidates[index]) is None:
                continue
            if (pair := next(walks[index], None)) is None:
                return candidates[index]
            edits[index].update({change.essence(): change.weight for change in self.step(pair).changes})
            heapq.heappush(queue, (max(1, sum(edits[index].values())), index))
        return next(iter(candidates), None)

    def _compare(self, pair: Pair) -> Step:
        old, new = self.arguments(pair.old_job), self.arguments(pair.job)
        if old is None or new is None:
            return Step([Change(*pair, "unknown")], {})
        step = Step([], {})
        if class_path(pair.job) != class_path(pair.old_job):
            step.changes.append(Change(*pair, "module", old=class_path(pair.old_job), new=class_path(pair.job)))
        for difference in differences(old, new):
            if self._is_relevant(pair.job, difference):
                _add(step, pair, difference)
        return step if step.changes or step.upstream else Step([Change(*pair, "hashing")], {})

    def _is_relevant(self, job_id: str, difference: Difference) -> bool:
        old = difference.old
        key = job_id, difference.steps, old and (old.plain is ... or old.fingerprint)
        if key not in self._relevance:
            self._relevance[key] = job_id not in created_jobs or affects_id(created_jobs[job_id], difference)
        return self._relevance[key]


def _add(step: Step, pair: Pair, difference: Difference) -> None:
    steps, old, new = difference
    argument = "".join(steps).removeprefix(".")
    if old and new and old.job and new.job and class_name(old.job) == class_name(new.job):
        if old.job != new.job:
            step.upstream.setdefault(Pair(new.job, old.job), argument)
        if old.output != new.output:
            step.changes.append(Change(*pair, "argument", argument, old.output, new.output))
    else:
        before, after = (value.summary if value else None for value in (old, new))
        weight = max(value.size for value in (old, new) if value)
        step.changes.append(Change(*pair, "argument", argument, before, after, weight))
