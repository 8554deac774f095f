"""`sis why`"""

import collections
import contextlib
import difflib
import os
import sys
from collections.abc import Iterable, Iterator

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import command_line, load_graph, print_json
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.errors import SisyphusError
from sisyphus.graph import with_ancestors
from sisyphus.identity import created_jobs
from sisyphus.inspection.comparison import Change
from sisyphus.inspection.explain import Cause, Explainer, Explanation
from sisyphus.inspection.lookup import JOB_HELP, find_job_id, label_of
from sisyphus.inspection.overview import Overview, take_overview
from sisyphus.manager import messages
from sisyphus.manager.drift import Drift, find_drift, record_sources
from sisyphus.store.folders import class_name, folder_of, short_id, stored_jobs
from sisyphus.store.state import FAILED, State

#: Each explanation compares a job with all finished ones of its class.
_MOST_EXPLAINED = 200
_LONGEST_VALUE = 110


def main(argv: list[str]) -> int:
    """Say why a job has to run, or without JOB why any has to, and whose code was edited after it ran.

    Examples:
      sis why
      sis why Train setups/digits.py
    """
    parser = new_parser("why", main)
    parser.usage = "sis why [options] [JOB] [CONFIG...]"
    parser.add_argument("words", nargs="*", metavar="JOB", help=JOB_HELP)
    parser.add_argument("--against", metavar="OTHER", help="compare with this job instead of the nearest finished one")
    parser.add_argument("--accept", action="store_true", help="declare that the edits to the code change no result")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    options = parser.parse_intermixed_args(argv)
    name = next((word for word in options.words if not _is_config(word)), None)
    if options.against and name is None:
        raise SisyphusError("--against needs a job to compare: `sis why JOB --against OTHER`.")
    load_graph(or_last_configs([word for word in options.words if word != name]))
    with contextlib.redirect_stdout(sys.stderr):  # the jobs' own methods may print
        overview = take_overview()
    job_id = None if name is None else find_job_id(name)
    drift = overview.drift if job_id is None else drift_behind(job_id)
    if options.accept:
        _accept(drift)
        return 0
    unfinished = [row.id for row in overview.jobs if row.state is not State.FINISHED]
    explainer, other = Explainer(), options.against and find_job_id(options.against)
    explanations = [explainer.explain(job, other) for job in ([job_id] if job_id else unfinished[:_MOST_EXPLAINED])]
    if options.json:
        print_json({"explanations": explanations, "drift": drift})
    else:
        lines = job_lines(explanations[0], overview) if job_id else _all_jobs(explanations, len(unfinished))
        print(*lines, *drift_lines(drift, job_id), sep="\n")
    return 0


def _is_config(word: str) -> bool:
    packages = (gs.CONFIG_PREFIX, gs.RECIPE_PREFIX, "setups")
    return word.endswith((".py", ")")) or word.startswith(tuple(f"{package}." for package in packages))


# Arguments


def job_lines(explanation: Explanation, overview: Overview) -> Iterator[str]:
    job = explanation.job
    row = next((row for row in overview.jobs if row.id == job), None)
    state = row.state if row else f"needed by no target, and {'' if folder_of(job).is_finished() else 'not '}finished"
    yield f"{label_of(job)}: {state}"
    if row and row.state in FAILED:
        yield f"  {row.last_error()}"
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
        yield f"No other {class_name(explanation.job)} has finished, so there is nothing to compare it with."
    elif not explanation.causes:
        yield "The two are one job."
    else:
        remark = ", which the graph has too," if explanation.is_addition else ""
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


def _all_jobs(explanations: list[Explanation], unfinished: int) -> Iterator[str]:
    """By cause, since one edit usually reruns many jobs."""
    jobs_by_cause: dict[str, list[str]] = {}
    for explanation in explanations:
        remark = "  (added beside a finished job)" if explanation.is_addition else ""
        texts = [_change_text(cause.change) + remark for cause in explanation.causes]
        for text in texts or ["New: no job of the class has finished"]:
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


# Drift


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


def _accept(drift: list[Drift]) -> None:
    for job_id in dict.fromkeys(job_id for edit in drift for job_id in edit.jobs):
        if os.path.islink(folder_of(job_id).path):
            print(f"skipped: {label_of(job_id)} is a link into another setup")
        else:
            record_sources(created_jobs[job_id])
            print(f"accepted: {label_of(job_id)}")
    if not drift:
        print("There is no drift to accept.")
