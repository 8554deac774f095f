"""Explanations and drift put into words, for `sis why`, the console and the view."""

import collections
import difflib
import os
from collections.abc import Iterable, Iterator

from sisyphus import global_settings as gs
from sisyphus.graph import with_ancestors
from sisyphus.inspection.comparison import Change
from sisyphus.inspection.explain import Cause, Explanation
from sisyphus.inspection.overview import Overview
from sisyphus.manager import messages
from sisyphus.manager.drift import Drift, find_drift
from sisyphus.manager.messages import command_line, label_of
from sisyphus.registry import created_jobs
from sisyphus.store.folders import class_name, folder_of, short_id, stored_jobs
from sisyphus.store.state import FAILED, State

_LONGEST_VALUE = 110


def job_lines(explanation: Explanation, overview: Overview) -> Iterator[str]:
    job = explanation.job
    row = next((row for row in overview.jobs if row.id == job), None)
    state = row.state if row else f"needed by no target, and {'' if folder_of(job).is_finished() else 'not '}finished"
    if stray := next((row for row in overview.strays if row.id == job), None):
        yield f"{stray.label()}: {stray.state}, but needed by no target"
    else:
        yield f"{label_of(job)}: {state}"
    if row and row.state in FAILED:
        yield f"  {messages.without_controls(row.error)}"
    if row and row.state is State.WAITING:
        yield from (f"  It waits for {obstacle}." for obstacle in messages.abridged(_obstacles(job, overview), 5))
    if not folder_of(job).is_finished() and (cleared := list(stored_jobs(job + ".cleared."))):
        yield f"  It was cleared; its earlier files are in {os.path.join(gs.WORK_DIR, cleared[-1])}."
    yield from comparison_lines(explanation)


def _obstacles(job_id: str, overview: Overview) -> list[str]:
    """The jobs and files furthest upstream that are not there yet."""
    ancestors = list(with_ancestors([created_jobs[job_id]]))
    ids, files = {job.job_id() for job in ancestors}, {path.get_path() for job in ancestors for path in job._sis_inputs}
    rows = [row for row in overview.jobs if row.id in ids and row.state not in (State.FINISHED, State.WAITING)]
    found = [f"{label_of(row.id)}: {row.state}" for row in rows]
    found += [f"the missing file {name}" for name in overview.missing_inputs if name in files]
    return found or [f"an output that a finished job lacks: see `{command_line('status')}`"]


def comparison_lines(explanation: Explanation) -> Iterator[str]:
    if explanation.compared_with is None:
        absent = f"No other {class_name(explanation.job)} has finished or begun"
        if explanation.causes:
            yield f"{absent}. The jobs that it waits for differ from earlier ones in this:"
        else:
            yield f"{absent}, so there is nothing to compare it with."
    elif not explanation.causes:
        yield "The two are one job."
    else:
        facts = ["the graph has too"] if explanation.is_addition else []
        if not folder_of(explanation.compared_with).is_finished():
            facts.append("has not finished")
        remark = f", which {' and which '.join(facts)}," if facts else ""
        yield f"It differs from {label_of(explanation.compared_with)}{remark} in this:"
    for cause in explanation.causes:
        yield f"  {_change_text(cause.change)}"
        yield from (f"      {line}" for line in _whereabouts(cause))


def _whereabouts(cause: Cause) -> Iterator[str]:
    if cause.route:
        steps = [f"{class_name(job)}.{argument}" for job, argument in cause.route]
        steps = steps if len(steps) <= 6 else [*steps[:3], f"({len(steps) - 5} more)", *steps[-2:]]
        origin = f"{short_id(cause.change.job)}, which was {short_id(cause.change.old_job)}"
        yield f"through {' <- '.join([*steps, origin])}"
    if others := {change.job for change in cause.repeats} - {cause.change.job}:
        yield f"also in the arguments of {_class_counts(sorted(others))}"
    if places := [change.argument for change in cause.repeats if change.job == cause.change.job]:
        yield f"also at {', '.join(messages.abridged(list(dict.fromkeys(places)), 5))}"


def cause_lines(explanations: list[Explanation], unfinished: int) -> Iterator[str]:
    """By cause, since one edit usually reruns many jobs."""
    jobs_by_cause: dict[str, list[str]] = {}
    for explanation in explanations:
        remark = "  (added beside another job)" if explanation.is_addition else ""
        texts = [_change_text(cause.change) + remark for cause in explanation.causes]
        for text in texts or ["New: no job of the class has finished or begun"]:
            jobs_by_cause.setdefault(text, []).append(explanation.job)
    for text, jobs in jobs_by_cause.items():
        yield f"{text}\n    {len(jobs)} to run: {_class_counts(jobs)}"
    if unfinished > len(explanations):
        yield f"That covers the first {len(explanations)} of {unfinished} unfinished jobs. Name any other as JOB."
    if not unfinished:
        yield "No job has to run."


def _change_text(change: Change) -> str:
    if change.kind == "hashing":
        what = "the same arguments have another hash now: a version, a kind or a hash method has changed"
    elif change.kind == "unknown":
        what = f"{short_id(change.old_job)} -> {short_id(change.job)}; their folders no longer tell the difference"
    elif change.kind == "module":
        what = f"the class has moved, {change.old} -> {change.new}"
    else:
        old, new = _excerpts("(absent)" if change.old is None else change.old, change.new or "(absent)")
        what = f"{change.argument} {old} -> {new}"
    return f"{class_name(change.job)}: {what}"


def _excerpts(old: str, new: str) -> list[str]:
    """Of long values, the part where they begin to differ."""
    start = max(0, len(os.path.commonprefix([old, new])) - 30) if max(len(old), len(new)) > _LONGEST_VALUE else 0
    end = start + _LONGEST_VALUE
    return ["..." * (start > 0) + text[start:end] + "..." * (len(text) > end) for text in (old, new)]


def _class_counts(job_ids: Iterable[str]) -> str:
    counts = collections.Counter(map(class_name, job_ids))
    return ", ".join(name if count == 1 else f"{count} {name}" for name, count in counts.items())


def drift_behind(job_id: str) -> list[Drift]:
    return find_drift(with_ancestors([created_jobs[job_id]])) if job_id in created_jobs else []


def drift_lines(drift: list[Drift], job_id: str | None) -> Iterator[str]:
    for edit in drift:
        yield f"Drift: {edit.file} was edited after these ran: {', '.join(messages.abridged(edit.jobs, 5))}"
        old, new = edit.old_text(), edit.new_text()
        if old is not None:
            versions = ((text or b"").decode(errors="replace").splitlines() for text in (old, new))
            diff = difflib.unified_diff(next(versions), next(versions), "as it ran", "now", lineterm="", n=2)
            yield from (f"    {line}" for line in messages.abridged(list(diff), 60))
    if drift:
        accept = command_line("why", "--accept", *filter(None, [job_id]))
        yield "They do not run again. To rerun them, raise the Ref's version or the class's __sis_version__."
        yield f"If the edits change no result, `{accept}` ends the reminder."
