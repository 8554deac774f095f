"""Freeing disk space from the console, known there as `tk.cleaner`. `sis clean` does the commonest case.

`mode` is "remove", "move" (rename the folders) or "dryrun". Nothing is removed without a listing and a question.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sisyphus import global_settings as gs
from sisyphus.engine import configured_engine
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.inspection.removal import remove_after_asking
from sisyphus.inspection.unused import find_unused
from sisyphus.job import Job
from sisyphus.manager.session import only_manager
from sisyphus.private_api import module_lacks
from sisyphus.progress import with_progress
from sisyphus.retention.configs import needs_of_other_configs
from sisyphus.retention.needs import needs_of_graph
from sisyphus.retention.rule import Rule, check_decided

__all__ = ["cleanup_jobs", "cleanup_keep_value", "cleanup_unused"]


def cleanup_unused(load_from: str = "", *, mode: str = "remove", filter_unused: Sequence[str] | None = None) -> None:
    """Remove the folders that `sis clean` would: of those, only the ones with a text of `filter_unused` in their id.

    It lists them and asks first. `mode` is "remove", "move" (rename the folders) or "dryrun".
    """
    _refuse_list(load_from)
    unused = find_unused()
    if mode != "dryrun":
        check_decided(unused.configs)
    remove_after_asking(_filtered([folder.job for folder in unused.removable], filter_unused), mode)


def cleanup_jobs() -> None:
    """Delete the `work/` of the graph's finished jobs and pack their logs, as JOB_AUTO_CLEANUP does."""
    with only_manager():
        jobs = {job.job_id(): job for job in graph.jobs() if job._sis_finished() and _is_unpacked(job)}
        engine = configured_engine()
        configs = [needs_of_graph(engine), *needs_of_other_configs()] if jobs else []
        for job_id in with_progress(Rule(engine).packable(jobs, configs), "Packing jobs"):
            jobs[job_id]._sis_folder().clean_up()


def cleanup_keep_value(
    min_keep_value: int, load_from: str = "", mode: str = "remove", filter_removed_jobs: Sequence[str] | None = None
) -> None:
    """Remove the graph's finished jobs with a lower keep value, after listing them and asking.

    A job stays if a target or an unfinished job of any config reads it, or if a job that stays links to its files or
    lists them. `mode` and `filter_removed_jobs` are as the mode and filter of `cleanup_unused`.
    """
    _refuse_list(load_from)
    engine = configured_engine()
    configs = [needs_of_graph(engine), *needs_of_other_configs()]
    if mode != "dryrun":
        check_decided(configs)
    readers = [reader for needs in configs for reader in needs.readers]
    valued = {reader.name for reader in readers if (reader.keep_value or 0) >= min_keep_value}
    cheap = {job.job_id() for job in graph.jobs() if job._sis_finished() and _keep_value(job) < min_keep_value}
    candidates = set(_filtered(cheap - valued, filter_removed_jobs))
    remove_after_asking(Rule(engine).dispensable(candidates, configs), mode)


def _is_unpacked(job: Job) -> bool:
    return not job._sis_folder().entries().isdisjoint({"finished", "job.save", "work"})


def _keep_value(job: Job) -> int:
    value = job.keep_value()
    return gs.JOB_DEFAULT_KEEP_VALUE if value is None else value


def _filtered(job_ids: Iterable[str], texts: Sequence[str] | None) -> list[str]:
    texts = [texts] if isinstance(texts, str) else texts
    return [job_id for job_id in job_ids if texts is None or any(text in job_id for text in texts)]


def _refuse_list(load_from: str) -> None:
    if load_from:
        raise SisyphusError("load_from is not supported. Load all configs whose jobs are to stay instead.")


if not TYPE_CHECKING:
    __getattr__ = module_lacks(__name__, "list_all_graph_directories")
