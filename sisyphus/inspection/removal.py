"""Deleting job folders: the one place in this package that destroys results."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence

from sisyphus import global_settings as gs
from sisyphus.engine import configured_engine
from sisyphus.errors import SisyphusError
from sisyphus.identity import created_jobs
from sisyphus.inspection.unused import Folder, with_sizes
from sisyphus.manager.messages import label_of
from sisyphus.manager.session import only_manager
from sisyphus.status import is_live
from sisyphus.store.folders import folder_of, is_cleared, job_containing, links_under

MODES = ("remove", "move", "dryrun")


def size_text(size: float) -> str:
    for unit in ("KiB", "MiB", "GiB"):
        size /= 1024
        if size < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1024:.1f} TiB"


def listing(folders: Sequence[Folder]) -> list[str]:
    return [f"{size_text(folder.size):>11}  {os.path.join(gs.WORK_DIR, folder.job)}" for folder in folders]


def total(folders: Sequence[Folder]) -> str:
    return f"{len(folders)} folder{'s' * (len(folders) != 1)}, {size_text(sum(folder.size for folder in folders))}"


def check_mode(mode: str, known: Sequence[str]) -> None:
    if mode not in known:
        raise SisyphusError(f"The mode {mode!r} is not supported. Choose one of {', '.join(known)}.")


def check_decided(undecided: Sequence[str]) -> None:
    if undecided:
        raise SisyphusError(
            f"Nothing is deleted, because the graph may not be complete: {undecided[0]} waits for a job, "
            "and may then need some of these folders. Let `sis manager` finish first."
        )


def remove_after_asking(job_ids: Iterable[str], mode: str) -> None:
    """List the folders, and unless `mode` is "dryrun", "remove" or "move" them once the user agrees."""
    check_mode(mode, MODES)
    folders = with_sizes(job_id for job_id in job_ids if os.path.lexists(folder_of(job_id).path))
    print(*listing(folders), total(folders), sep="\n")
    if folders and mode != "dryrun":
        print(f"{'Delete' if mode == 'remove' else 'Rename'} them? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            remove_jobs([folder.job for folder in folders], keep_files=mode == "move")
        else:
            print("Nothing was changed.")


def remove_jobs(job_ids: Sequence[str], keep_files: bool = False) -> None:
    """With `keep_files`, the folders are only renamed. Nothing happens while a manager or one of the jobs runs."""
    with only_manager():
        engine = configured_engine()
        if live := [job_id for job_id in job_ids if is_live(job_id, engine)]:
            raise SisyphusError(f"{label_of(live[0])} is queued or running, so nothing was removed. Stop it first.")
        doomed = set(job_ids)
        links = [link for folder in (gs.ALIAS_DIR, gs.OUTPUT_DIR) for link in links_under(folder)]
        for link in [link for link in links if job_containing(link) in doomed]:
            os.unlink(link)
        for job_id in job_ids:
            _remove(job_id, keep_files)


def _remove(job_id: str, keep_files: bool) -> None:
    """Renames first, so that a half-deleted folder never passes for a finished job."""
    folder = folder_of(job_id)
    path = folder.path if is_cleared(job_id) else folder.clear()
    if job_id in created_jobs:
        created_jobs[job_id]._sis_known_finished = False
    if keep_files:
        return
    if os.path.islink(path):  # imported: the files are another setup's
        os.unlink(path)
    else:
        shutil.rmtree(path)
