"""The one rule for removing a job's files. What a config or a live job needs stays, and so does another setup's.

Where that cannot be known, nothing is removed.
"""

import functools
import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sisyphus import global_settings as gs
from sisyphus.engines.base import EngineBase
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph
from sisyphus.job import Job
from sisyphus.progress import with_progress
from sisyphus.registry import created_jobs
from sisyphus.retention.configs import needs_of_other_configs
from sisyphus.retention.needs import Needs, Reader
from sisyphus.retention.references import References, closure
from sisyphus.status import is_live, why_in_doubt
from sisyphus.store.folders import broken_links, folder_of, is_cleared, links_under
from sisyphus.store.ownership import check_ours, other_owner


class Claim(NamedTuple):
    """Somebody's need of a file or folder in a job."""

    #: Relative to the job's folder. Given as text, it may be only the start of a file's name.
    name: str
    reader: str
    #: Whether the reader has yet to run. If so it needs all of a folder, or what `part` describes.
    is_open: bool
    part: Any = None


class Rule:
    """Answers for the work folder as it is now. Make a new one after a change."""

    def __init__(self, engine: EngineBase) -> None:
        self._engine = engine
        self._is_live = functools.cache(lambda job_id: not is_cleared(job_id) and is_live(job_id, engine))
        self.references = References()

    # Whole jobs that must stay, each kind with all that it was made from

    def needed_by(self, configs: Iterable[Needs]) -> set[str]:
        readers = [reader for needs in configs for reader in needs.readers]
        jobs = {reader.name for reader in readers if reader.is_job}
        return self.references.with_ancestors(jobs | self._read_by(readers))

    def live(self, among: Iterable[str]) -> set[str]:
        return self.references.with_ancestors(self._live(among))

    def linked(self) -> set[str]:
        """Behind a link in `output/`."""
        return self.references.with_ancestors(self._results())

    def foreign(self, among: Iterable[str]) -> set[str]:
        return self.references.with_ancestors(filter(_is_shared, among))

    # Removing jobs from the middle of a graph

    def dispensable(self, job_ids: Collection[str], configs: Collection[Needs]) -> set[str]:
        """Those of the finished jobs whose files nothing is going to read, directly or by way of a job that stays."""
        references = self.references
        readers = [reader for needs in configs for reader in needs.readers]
        in_use = self._read_by(reader for reader in readers if reader.is_open) | self._results()
        shared = set(filter(_is_shared, references.stored))
        for job_id in {*self._live(references.stored), *shared}:
            in_use |= {job_id, *references.read_by(job_id)}
        files_read: dict[str, list[str]] = {}
        for path in {path for reader in readers for path in reader.inputs}:
            for job_id in references.named_by(path):
                files_read.setdefault(job_id, []).append(path)

        def leads_to(job_id: str) -> set[str]:
            return references.linked_from(job_id) | references.behind(files_read.get(job_id, ()))

        others = {job_id for job_id in references.stored if job_id not in job_ids and not is_cleared(job_id)}
        return set(job_ids) - closure(in_use | others, leads_to)

    def with_dependents(self, jobs: Iterable[Job]) -> set[str]:
        """The jobs and all results that stand on them, as far as the loaded graph and the folders tell."""
        roots = graph.with_descendants(jobs)
        return self.references.with_descendants(job.job_id() for job in roots)

    def with_dependents_in_any_config(self, jobs: Iterable[Job]) -> set[str]:
        """Removing fewer would leave results as done. Where a folder between is gone, only their config can tell."""
        found, in_graph = self.with_dependents(jobs), {job.job_id() for job in graph.jobs()}
        outside = [job_id for job_id in self.references.stored if job_id not in found and job_id not in in_graph]
        if not any(map(self.references.lacks_a_creator, outside)):
            return found
        readers = [reader for needs in needs_of_other_configs() for reader in needs.readers if reader.is_job]
        references = References(also=[reader.name for reader in readers])
        return references.with_descendants(found, {each.name: references.behind((), each.inputs) for each in readers})

    def check_removal(self, job_ids: Collection[str]) -> None:
        """The last word before folders are renamed or deleted. The caller holds the manager's lock."""
        check_visible()
        for job_id in filter(_is_shared, job_ids):
            check_ours(job_id)
        live = self._live(self.references.stored)
        for job_id in sorted(live, key=lambda job_id: job_id not in job_ids):
            read = closure(self.references.read_by(job_id), self.references.linked_from).intersection(job_ids)
            if job_id in job_ids or read:
                doubt = why_in_doubt(job_id, self._engine)
                reads = "" if job_id in job_ids else f" and reads from {min(read)}"
                remedy = "Wait for it, or do this as whoever submitted it." if doubt else "Stop it, or wait for it."
                raise SisyphusError(f"{job_id} {doubt or 'is queued or running'}{reads}. Nothing was changed. {remedy}")

    # Single files

    def packable(self, job_ids: Iterable[str], configs: Iterable[Needs]) -> list[str]:
        """Those of the finished jobs of which nobody needs more than `output/`."""
        references = self.references
        live = self._live(references.stored)
        readers = [reader for needs in configs for reader in needs.readers if reader.is_open]
        readers += [Reader(job_id, True, True, [], list(references.names_of(job_id))) for job_id in live]
        names = {name for reader in readers for name in (*reader.inputs, *reader.names)}
        for job_id in references.stored:
            names.update(links_under(folder_of(job_id).file("output")))
        places = [place for name in names for place in references.places(name)]
        in_use = {job_id for job_id, inside in places if inside.partition("/")[0] not in ("", "output")}.union(live)
        return [job_id for job_id in job_ids if job_id not in in_use and not other_owner(job_id)]

    def claims_in(self, job_id: str, configs: Collection[Needs]) -> list[Claim]:
        """All that others need of the job's files. A finished reader counts too, since it may have to run again."""
        check_visible()
        check_ours(job_id)
        check_decided(configs)
        references = self.references
        readers = [reader for needs in configs for reader in needs.readers]
        built = {reader.name for reader in readers if reader.is_job}
        for other in references.readers([job_id]):
            folder = folder_of(other)
            is_open = other not in built and not folder.is_finished()
            names = [*references.names_of(other), *links_under(folder.file("output"))]
            readers.append(Reader(other, True, is_open, references.inputs_of(other), names))
        readers += [Reader(link, False, False, [link]) for link in links_under(gs.OUTPUT_DIR)]
        claims = []
        for reader in [reader for reader in readers if reader.name != job_id]:
            is_open = reader.is_job and reader.is_open
            for name in {*reader.inputs, *reader.names}:
                inside = {place for job, place in references.places(name) if job == job_id}
                claims += [Claim(place, reader.name, is_open, reader.parts.get(name)) for place in inside]
            for path in reader.inputs if is_open else ():
                if job_id in references.listed_in(path) - references.named_by(path):
                    claims.append(Claim("output", reader.name, True))
        return claims

    def _read_by(self, readers: Iterable[Reader]) -> set[str]:
        readers = with_progress(list(readers), "Reading the inputs of jobs")
        return {job_id for reader in readers for job_id in self.references.behind(reader.inputs, reader.names)}

    def _live(self, among: Iterable[str]) -> list[str]:
        return list(filter(self._is_live, among))

    def _results(self) -> set[str]:
        return self.references.behind((), links_under(gs.OUTPUT_DIR))


def check_decided(configs: Iterable[Needs]) -> None:
    for needs in configs:
        if needs.undecided:
            raise SisyphusError(
                f"Nothing is deleted, because the graph may not be complete: {needs.undecided[0]} waits for a job, "
                f"and may then need some of these files. Let `sis manager {needs.configs}` finish first."
            )


def check_visible() -> None:
    if link := next(broken_links(), None):
        raise SisyphusError(
            f"Nothing is removed, because {link} leads to {os.readlink(link)}, which is not there. Jobs that lie "
            "there may need what would go. Mount that disk, or delete the link."
        )


def put_aside(job_id: str) -> str:
    """Rename the folder, so that the job counts as not run. Returns the new path. Ask `check_removal` first."""
    if job_id in created_jobs:
        created_jobs[job_id]._sis_known_finished = False
    return folder_of(job_id).clear()


def _is_shared(job_id: str) -> bool:
    """Another setup's, and reached through a folder above it. The link to an imported job is ours to remove."""
    return not os.path.islink(folder_of(job_id).path) and bool(other_owner(job_id))
