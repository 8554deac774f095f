"""Which folders in `work/` the loaded graph does not need, and which of those must stay all the same."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable

from sisyphus.engine import configured_engine
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.progress import with_progress
from sisyphus.retention.configs import needs_of_other_configs
from sisyphus.retention.needs import Needs, needs_of_graph
from sisyphus.retention.rule import Rule
from sisyphus.store.folders import folder_of


@dataclasses.dataclass
class Folder:
    job: str
    #: Bytes on disk. Nothing behind a link counts.
    size: int


@dataclasses.dataclass
class Unused:
    """Each list has the largest first. A folder is in the first of them that fits."""

    #: Queued or running, or read by a job that is.
    live: list[Folder]
    #: Behind a link in `output/`: the results of other configs, or the last ones of these.
    linked: list[Folder]
    #: Made by a setup that shares the folder with this one, or read by such a job.
    foreign: list[Folder]
    other_configs: list[Folder]
    removable: list[Folder]
    #: The graphs that were judged by.
    configs: list[Needs]


def find_unused(keep_linked: bool = True, keep_other_configs: bool = True) -> Unused:
    if not graph.targets:
        raise SisyphusError("No output is registered, so every job would count as unused. Name the configs to keep.")
    engine = configured_engine()
    configs, rule = [needs_of_graph(engine)], Rule(engine)
    if rest := set(rule.references.stored) - configs[0].job_ids():  # only then is it worth reading every folder
        rest -= rule.needed_by(configs)

    def take(kept: set[str]) -> list[Folder]:
        taken = rest & kept
        rest.difference_update(kept)
        return with_sizes(taken)

    live = take(rule.live(among=rest))
    linked = take(rule.linked() if rest and keep_linked else set())
    foreign = take(rule.foreign(among=rest))
    others = needs_of_other_configs() if rest and keep_other_configs else []
    of_others = take(rule.needed_by(others))
    return Unused(live, linked, foreign, of_others, with_sizes(rest), configs + others)


def with_sizes(job_ids: Iterable[str]) -> list[Folder]:
    measured = with_progress(sorted(job_ids), "Measuring folders")
    folders = [Folder(job_id, _disk_usage(folder_of(job_id).path)) for job_id in measured]
    return sorted(folders, key=lambda folder: -folder.size)


def _disk_usage(path: str) -> int:
    blocks = {}  # by inode, since hard links share theirs
    for parent, folders, files in () if os.path.islink(path) else os.walk(path):
        for name in folders + files:
            with contextlib.suppress(FileNotFoundError):
                found = os.lstat(os.path.join(parent, name))
                blocks[found.st_ino] = found.st_blocks
    return 512 * sum(blocks.values())
