"""The links that lead people to job folders. They are absolute, so a moved setup needs them renewed."""

import logging
import os
from collections.abc import Iterable

from sisyphus import global_settings as gs
from sisyphus.files import point_link, write_atomically
from sisyphus.job import Job
from sisyphus.store.ownership import other_owner

log = logging.getLogger(__name__)


class AliasLinker:
    def __init__(self) -> None:
        self._owners: dict[str, Job] = {}

    def link(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            for name in job._sis_alias_links():
                self._link(os.path.join(gs.ALIAS_DIR, name).rstrip("/"), job)

    def _link(self, link: str, job: Job) -> None:
        owner = self._owners.setdefault(link, job)
        if owner is not job:
            log.warning(
                f"Warning: {link} is the alias of both {owner.job_id()} and {job.job_id()}. The first keeps it."
            )
            return
        try:
            point_link(os.path.join(gs.BASE_DIR, link), job._sis_path(abspath=True))
        except (FileExistsError, FileNotFoundError, NotADirectoryError):
            log.warning(f"Warning: {link} cannot be linked, because a file or another alias is in its way.")


def heal_input_links(jobs: Iterable[Job]) -> None:
    """Renew each job's `input/`, but only if the setup is not where the last manager found it."""
    note = os.path.join(gs.BASE_DIR, "log", "location")
    location = os.fsencode(os.path.join(gs.BASE_DIR, gs.WORK_DIR))
    if os.path.exists(note):
        with open(note, "rb") as file:
            if file.read() == location:
                return
    for job in jobs:
        folder = job._sis_folder()
        if os.access(folder.file("input"), os.W_OK) and not (os.path.islink(folder.path) or other_owner(job.job_id())):
            folder.link_inputs(job)
    write_atomically(note, location)
