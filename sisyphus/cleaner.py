"""Freeing disk space from the console, known there as `tk.cleaner`. `sis clean` does the commonest case.

`mode` is "remove", "move" (rename the folders) or "dryrun". Nothing is removed without a listing and a question.
"""

import os
from collections.abc import Iterable, Sequence

from sisyphus import global_settings as gs
from sisyphus.engine import configured_engine
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.inspection.removal import check_decided, remove_after_asking
from sisyphus.inspection.unused import complete_graph, find_unused
from sisyphus.job import Job
from sisyphus.manager.session import only_manager
from sisyphus.status import is_live
from sisyphus.store.folders import destination, job_containing, links_under

__all__ = ["cleanup_jobs", "cleanup_keep_value", "cleanup_unused"]


def cleanup_unused(load_from: str = "", *, mode: str = "remove", filter_unused: Sequence[str] | None = None) -> None:
    """Remove the folders that `sis clean` would: of those, only the ones with a text of `filter_unused` in their id."""
    _refuse_list(load_from)
    unused = find_unused()
    if mode != "dryrun":
        check_decided(unused.undecided)
    remove_after_asking(_filtered([folder.job for folder in unused.removable], filter_unused), mode)


def cleanup_jobs() -> None:
    """Delete the `work/` of the graph's finished jobs and pack their logs, as JOB_AUTO_CLEANUP does."""
    with only_manager():
        engine = configured_engine()
        for job in graph.jobs():
            is_imported = os.path.islink(job._sis_folder().path)
            if job._sis_finished() and not is_imported and not is_live(job.job_id(), engine):
                job._sis_folder().clean_up()


def cleanup_keep_value(
    min_keep_value: int, load_from: str = "", mode: str = "remove", filter_removed_jobs: Sequence[str] | None = None
) -> None:
    """Remove the graph's finished jobs with a lower keep value, unless a target or an unfinished job reads them."""
    _refuse_list(load_from)
    undecided = complete_graph(configured_engine())
    if mode != "dryrun":
        check_decided(undecided)
    in_use = graph.take_survey().statuses
    jobs = graph.jobs()
    cheap = [job for job in jobs if job not in in_use and job._sis_finished() and _keep_value(job) < min_keep_value]
    doomed = set(_filtered([job.job_id() for job in cheap], filter_removed_jobs))
    doomed -= set(map(job_containing, links_under(gs.OUTPUT_DIR)))
    for job in reversed(jobs):  # an output may be a link into an earlier job, as a chosen checkpoint is
        if job.job_id() not in doomed:
            doomed -= {job_containing(destination(link)) for link in links_under(job._sis_path(gs.JOB_OUTPUT))}
    remove_after_asking(doomed, mode)


def _keep_value(job: Job) -> int:
    value = job.keep_value()
    return gs.JOB_DEFAULT_KEEP_VALUE if value is None else value


def _filtered(job_ids: Iterable[str], texts: Sequence[str] | None) -> list[str]:
    texts = [texts] if isinstance(texts, str) else texts
    return [job_id for job_id in job_ids if texts is None or any(text in job_id for text in texts)]


def _refuse_list(load_from: str) -> None:
    if load_from:
        raise SisyphusError("load_from is not supported. Load all configs whose jobs are to stay instead.")
