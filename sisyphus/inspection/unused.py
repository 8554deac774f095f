"""Which folders in `work/` the loaded graph does not need, and which of those must stay all the same."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable

from sisyphus import global_settings as gs
from sisyphus.engine import configured_engine
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.status import is_live
from sisyphus.store.folders import folder_of, job_containing, links_under, stored_jobs, with_stored_ancestors
from sisyphus.targets import Callback


@dataclasses.dataclass
class Folder:
    job: str
    #: Bytes on disk. Nothing behind a link counts.
    size: int


@dataclasses.dataclass
class Unused:
    """Each list has the largest first."""

    removable: list[Folder]
    #: Queued or running, or read by a job that is.
    live: list[Folder]
    #: Behind a link in `output/`: the results of other configs, or the last ones of these.
    linked: list[Folder]
    #: Callbacks and async configs that wait for a job. Until they have run, the graph may lack jobs that are needed.
    undecided: list[str]


def find_unused(keep_linked: bool = True) -> Unused:
    """Calls the callbacks that the manager would call at its start, since they may add targets."""
    if not graph.targets:
        raise SisyphusError("No output is registered, so every job would count as unused. Name the configs to keep.")
    engine = configured_engine()
    undecided = complete_graph(engine)
    stored = list(stored_jobs())
    unneeded = set(stored) - with_stored_ancestors(_needed(), stored)
    live = unneeded & with_stored_ancestors([job for job in unneeded if is_live(job, engine)], stored)
    results = filter(None, map(job_containing, links_under(gs.OUTPUT_DIR))) if keep_linked else ()
    linked = (unneeded - live) & with_stored_ancestors(results, stored)
    return Unused(with_sizes(unneeded - live - linked), with_sizes(live), with_sizes(linked), undecided)


def complete_graph(engine: EngineBase) -> list[str]:
    """Let `update()` and callbacks add their jobs. Returns the names of the callbacks that have to wait."""
    survey = graph.take_survey(engine)
    while callbacks := [target for target in survey.take_ready_targets() if isinstance(target, Callback)]:
        for callback in callbacks:
            callback.complete()
        survey.refresh()
    return [target.name for target in survey.open_targets if isinstance(target, Callback)]


def with_sizes(job_ids: Iterable[str]) -> list[Folder]:
    folders = [Folder(job_id, _disk_usage(folder_of(job_id).path)) for job_id in sorted(job_ids)]
    return sorted(folders, key=lambda folder: -folder.size)


def _needed() -> set[str]:
    """The graph's jobs, and those that it reads by file name, as in `tk.Path("work/.../output/model.pt")`."""
    jobs = graph.jobs()
    paths = [path for job in jobs for path in job._sis_inputs] + [path for t in graph.targets for path in t.required]
    by_name = map(job_containing, {path.get_path() for path in paths if path.creator is None})
    return {job.job_id() for job in jobs} | set(filter(None, by_name))


def _disk_usage(path: str) -> int:
    blocks = {}  # by inode, since hard links share theirs
    for parent, folders, files in () if os.path.islink(path) else os.walk(path):
        for name in folders + files:
            with contextlib.suppress(FileNotFoundError):
                found = os.lstat(os.path.join(parent, name))
                blocks[found.st_ino] = found.st_blocks
    return 512 * sum(blocks.values())
