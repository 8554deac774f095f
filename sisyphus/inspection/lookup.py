"""From what a user calls a job to its id."""

import difflib
import os
from collections.abc import Callable, Iterable

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.job import Job
from sisyphus.manager.messages import abridged, label_of
from sisyphus.store.folders import class_name, class_path, is_cleared, job_containing, short_id, stored_jobs
from sisyphus.targets import OutputLink

JOB_HELP = "an id, the start of a hash, an alias, an output's name, a class name that is unique, or a folder"


def find_job_id(name: str) -> str:
    """Jobs of the loaded graph come before those that only lie in the work folder."""
    job_id = job_containing(name) or _only(name, _in_graph(name.rstrip("/"))) or _only(name, _on_disk(name.rstrip("/")))
    if job_id is None:
        known = {word for job in graph.jobs() for word in (type(job).__name__, *_aliases(job))}
        similar = " or ".join(difflib.get_close_matches(name, sorted(known)))
        advice = f"Did you mean {similar}?" if similar else f"Name {JOB_HELP}. `sis status --all` lists the jobs."
        raise SisyphusError(f"There is no job {name!r} in the graph or in {gs.WORK_DIR}/. {advice}")
    return job_id


def _in_graph(name: str) -> list[str]:
    jobs = graph.jobs()
    outputs = [target for target in graph.targets if isinstance(target, OutputLink)]
    makers = [t.path.creator for t in outputs if t.path.creator and name in (t.name, *t.links())]
    named = [job for job in jobs if name in _aliases(job) or name == job._sis_path()] or makers
    return [job.job_id() for job in dict.fromkeys(named)] or _matching(name, [job.job_id() for job in jobs])


def _on_disk(name: str) -> list[str]:
    if aliased := job_containing(os.path.join(gs.ALIAS_DIR, name)):
        return [aliased]
    return _matching(name, [job_id for job_id in stored_jobs() if is_cleared(job_id) == is_cleared(name)])


def _aliases(job: Job) -> set[str]:
    aliases = {*job._sis_aliases, *job._sis_alias_links()}
    return aliases | {os.path.join(gs.ALIAS_DIR, alias) for alias in aliases}


def _matching(name: str, job_ids: Iterable[str]) -> list[str]:
    """By the most exact rule that any job meets, so that the class Train is not also the start of TrainNgram."""
    rules: list[Callable[[str], bool]] = [
        lambda job_id: name in (job_id, short_id(job_id)),
        lambda job_id: name in (class_name(job_id), class_path(job_id)),
        lambda job_id: name == job_id.partition(".")[2],
        lambda job_id: "." in name and (job_id.startswith(name) or short_id(job_id).startswith(name)),
        lambda job_id: bool(name) and job_id.partition(".")[2].startswith(name),
    ]
    return next(filter(None, (list(filter(rule, job_ids)) for rule in rules)), [])


def _only(name: str, job_ids: list[str]) -> str | None:
    if len(job_ids) > 1:
        listing = "\n  ".join(abridged([label_of(job_id) for job_id in job_ids]))
        raise SisyphusError(f"{name!r} fits {len(job_ids)} jobs. Name one by the start of its hash:\n  {listing}")
    return job_ids[0] if job_ids else None
