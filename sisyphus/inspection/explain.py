"""Why a job has to run: the edits that lead to it from the nearest job of its class that was submitted."""

import dataclasses
import functools

from sisyphus.graph import graph, with_ancestors
from sisyphus.inspection.candidates import Candidates
from sisyphus.inspection.comparison import Change, Comparer, Pair
from sisyphus.inspection.values import Value
from sisyphus.job_path import creators
from sisyphus.registry import created_jobs
from sisyphus.store.folders import class_path

#: Of all unfinished jobs, or of those behind one job. The first ones usually show every edit.
MOST_EXPLAINED = 200
#: The limit where an answer should come at once, however large the setup.
QUICK = 200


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
    #: None if no other job of the class was submitted. The causes are then those of the jobs that it waits for.
    compared_with: str | None
    #: Whether the graph still has that job, so that this one is an addition and replaces nothing.
    is_addition: bool
    #: The one furthest upstream first.
    causes: list[Cause]


class Explainer:
    """Reads each folder once, so it is for one moment in time.

    Args:
        comparisons: About so many pairs of jobs may be compared in the search for the nearest jobs. Each job gets a
            share of what is left, but at least its likeliest two candidates. None stands for no limit.
    """

    def __init__(self, comparisons: int | None = None) -> None:
        self._comparisons = comparisons
        self._comparer = Comparer()
        self._in_graph = {job.job_id() for job in graph.jobs()}
        self._candidates = functools.cache(lambda path: Candidates(path, self._in_graph))
        self._explained: dict[str, Explanation] = {}
        #: For each job explained so far, the one that it was compared with.
        self._replaced: dict[str, str] = {}

    def explain(self, job: str, other: str | None = None) -> Explanation:
        """Compares with `other`, by default the nearest stored job of the same class."""
        if other:
            return self._compared(job, other)
        if job in created_jobs and self._depends_on_inputs(job):
            behind = [each.job_id() for each in with_ancestors([created_jobs[job]]) if not each._sis_finished()]
            self.explain_all(behind[:MOST_EXPLAINED])
        return self.explain_all([job])[0]

    def explain_all(self, jobs: list[str]) -> list[Explanation]:
        """Give each job after its inputs, whose predecessors lead to its own."""
        for job in jobs:
            if job not in self._explained:
                if other := self._nearest(job):
                    self._replaced[job] = other
                self._explained[job] = self._compared(job, other) if other else self._inherited(job)
        return [self._explained[job] for job in jobs]

    def _depends_on_inputs(self, job: str) -> bool:
        """Whether there is no candidate, or too many to try them all."""
        candidates = self._candidates(class_path(job))
        return not candidates.likeliest(job, None, {}) or len(candidates) > (self._share() or len(candidates))

    def _share(self) -> int | None:
        return None if self._comparisons is None else max(2, (self._comparisons - self._comparer.count()) // 4)

    def _nearest(self, job: str) -> str | None:
        likeliest = self._candidates(class_path(job)).likeliest(job, self._share(), self._replaced)
        if likeliest and self._follows_inputs(Pair(job, likeliest[0])):
            return likeliest[0]
        return self._comparer.nearest(job, likeliest)

    def _follows_inputs(self, pair: Pair) -> bool:
        """Whether the two differ only in that one reads from the known predecessors of the other's inputs."""
        changes, upstream = self._comparer.step(pair)
        return not changes and all(self._replaced.get(job) == old_job for job, old_job in upstream)

    def _compared(self, job: str, other: str) -> Explanation:
        causes = self._causes(Pair(job, other)) if other != job else []
        return Explanation(job, other, other in self._in_graph, causes)

    def _inherited(self, job: str) -> Explanation:
        """What follows a training that never finished was never submitted, so only its inputs can tell the edit."""
        causes: dict[tuple, Cause] = {}
        sources = []
        for creator in creators(created_jobs[job]._sis_inputs) if job in created_jobs else ():
            if (source := self._explained.get(creator.job_id())) and source.causes:
                sources.append(source)
                step = job, _argument_for(self._comparer.arguments(job), source.job)
                for cause in source.causes:
                    causes.setdefault(cause.change.essence(), dataclasses.replace(cause, route=[step, *cause.route]))
        is_addition = bool(sources) and all(source.is_addition for source in sources)
        return Explanation(job, None, is_addition, list(causes.values()))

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


def _argument_for(arguments: Value | None, job: str) -> str:
    """The name of an argument that is the job or one of its outputs."""
    pending = [("", arguments)] if arguments else []
    seen: set[Value] = set()  # arguments may share their parts
    for name, value in pending:
        if value.job == job:
            return name.removeprefix(".")
        pending += [(name + step, part) for step, part in value.parts.items() if part not in seen]
        seen.update(value.parts.values())
    return "(an input)"
