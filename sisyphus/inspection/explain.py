"""Why a job has to run: the edits that lead to it from the nearest job of its class that has finished."""

import dataclasses
import functools
import os

from sisyphus.graph import graph
from sisyphus.inspection.comparison import Change, Comparer, Pair
from sisyphus.store.folders import class_name, class_path, folder_of, is_cleared, stored_jobs


@dataclasses.dataclass
class Cause:
    """One edit, at the job furthest upstream that shows it."""

    change: Change
    #: From the explained job to `change.job`: each job on the way, and its argument that leads to the next.
    route: list[tuple[str, str]]
    #: The same edit in the arguments of other jobs.
    repeats: list[Change]


@dataclasses.dataclass
class Explanation:
    job: str
    #: None if no other job of the class has finished.
    compared_with: str | None
    #: Whether the graph still has that job, so that this one is an addition and replaces nothing.
    is_addition: bool
    #: The one furthest upstream first.
    causes: list[Cause]


class Explainer:
    """Reads each folder once, so it is for one moment in time.

    Args:
        most_candidates: Look for the nearest job only among this many, the likeliest.
    """

    def __init__(self, most_candidates: int | None = None) -> None:
        self._most_candidates = most_candidates
        self._comparer = Comparer()
        self._in_graph = {job.job_id() for job in graph.jobs()}
        self._finished_of_class = functools.cache(self._find_finished)
        self._all_stored = functools.cache(lambda: list(stored_jobs()))

    def explain(self, job: str, other: str | None = None) -> Explanation:
        """Compares with `other`, by default the nearest finished job of the same class."""
        other = other or self._comparer.nearest(job, self._candidates(job))
        causes = self._causes(Pair(job, other)) if other and other != job else []
        return Explanation(job, other, other in self._in_graph, causes)

    def _candidates(self, job: str) -> list[str]:
        """The likeliest first: a job of the graph has usually replaced one that is no longer in it."""
        others = [other for other in self._finished_of_class(class_path(job)) if other != job]
        others.sort(key=lambda other: (other in self._in_graph) == (job in self._in_graph))
        return others[: self._most_candidates]

    def _find_finished(self, path: str) -> list[str]:
        """The latest first. Without any, those of a class with this name that was elsewhere."""
        stored = list(stored_jobs(path + "."))
        finished = _finished(stored) or _finished([job for job in self._all_stored() if self._has_moved(job, path)])
        return sorted(finished, key=_submitted_at, reverse=True)

    def _has_moved(self, job: str, path: str) -> bool:
        return class_name(job) == class_name(path) and job not in self._in_graph

    def _causes(self, first: Pair) -> list[Cause]:
        reached_from: dict[Pair, tuple[Pair, str]] = {}
        for pair in self._comparer.walk(first):
            for upstream, argument in self._comparer.step(pair).upstream.items():
                reached_from.setdefault(upstream, (pair, argument))
        causes: dict[tuple, Cause] = {}
        for pair in self._upstream_first(first):
            for change in self._comparer.step(pair).changes:
                if cause := causes.get(change.essence()):
                    cause.repeats.append(change)
                else:
                    causes[change.essence()] = Cause(change, _route(pair, reached_from), [])
        return list(causes.values())

    def _upstream_first(self, first: Pair) -> list[Pair]:
        ordered, seen, stack = [], set(), [(first, False)]
        while stack:
            pair, upstream_done = stack.pop()
            if upstream_done:
                ordered.append(pair)
            elif pair not in seen:
                seen.add(pair)
                stack += [(pair, True), *((other, False) for other in reversed(self._comparer.step(pair).upstream))]
        return ordered


def _route(pair: Pair, reached_from: dict[Pair, tuple[Pair, str]]) -> list[tuple[str, str]]:
    route = []
    while pair in reached_from:
        pair, argument = reached_from[pair]
        route.append((pair.job, argument))
    return route[::-1]


def _finished(jobs: list[str]) -> list[str]:
    return [job for job in jobs if not is_cleared(job) and folder_of(job).is_finished()]


def _submitted_at(job: str) -> float:
    """`info` is written at the last submission, and is the one entry that cleanup leaves alone."""
    info = folder_of(job).file("info")
    return os.path.getmtime(info if os.path.exists(info) else folder_of(job).path)
