"""Deleting job folders: the one place in this package that destroys results."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence

from sisyphus import global_settings as gs
from sisyphus.engine import configured_engine
from sisyphus.errors import SisyphusError
from sisyphus.inspection.unused import Folder, with_sizes
from sisyphus.manager.session import only_manager
from sisyphus.progress import with_progress
from sisyphus.retention.rule import Rule, put_aside
from sisyphus.store.folders import folder_of, is_cleared, is_inside, job_containing, links_under, work_folder

MODES = ("remove", "move", "dryrun")


def size_text(size: float) -> str:
    for unit in ("KiB", "MiB", "GiB"):
        size /= 1024
        if size < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1024:.1f} TiB"


def listing(folders: Sequence[Folder]) -> list[str]:
    return [f"{size_text(folder.size):>11}  {_location(folder.job)}" for folder in folders]


def total(folders: Sequence[Folder]) -> str:
    return f"{len(folders)} folder{'s' * (len(folders) != 1)}, {size_text(sum(folder.size for folder in folders))}"


def check_mode(mode: str, known: Sequence[str]) -> None:
    if mode not in known:
        raise SisyphusError(f"The mode {mode!r} is not supported. Choose one of {', '.join(known)}.")


def remove_after_asking(job_ids: Iterable[str], mode: str) -> None:
    """List the folders, and unless `mode` is "dryrun", "remove" or "move" them once the user agrees."""
    check_mode(mode, MODES)
    folders = with_sizes(job_id for job_id in job_ids if os.path.lexists(folder_of(job_id).path))
    print(*listing(folders), total(folders), sep="\n")
    if not folders or mode == "dryrun":
        return
    with only_manager():  # during the question too, so that the list stays true
        action = "Delete" if mode == "remove" else "Rename"
        print(f"{action} {total(folders)}, in {work_folder()}? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            remove_jobs([folder.job for folder in folders], keep_files=mode == "move")
        else:
            print("Nothing was changed.")


def remove_jobs(job_ids: Sequence[str], keep_files: bool = False) -> None:
    """With `keep_files`, the folders are only renamed. The caller holds the manager's lock."""
    doomed = set(job_ids)
    Rule(configured_engine()).check_removal(doomed)
    links = [link for folder in (gs.ALIAS_DIR, gs.OUTPUT_DIR) for link in links_under(folder)]
    for link in [link for link in links if job_containing(link) in doomed]:
        os.unlink(link)
    # All are renamed before any is deleted: half a folder, or half a chain of jobs, must not pass for finished.
    paths = [folder_of(job_id).path if is_cleared(job_id) else put_aside(job_id) for job_id in job_ids]
    for path in () if keep_files else with_progress(paths, "Deleting folders"):
        if os.path.islink(path):  # imported: the files are another setup's
            os.unlink(path)
        else:
            shutil.rmtree(path)


def _location(job_id: str) -> str:
    """With the real place, where a link inside the work folder leads elsewhere."""
    parent, name = os.path.split(folder_of(job_id).path)
    real = os.path.join(os.path.realpath(parent), name)
    is_elsewhere = not is_inside(real, os.path.realpath(work_folder()))
    return os.path.join(gs.WORK_DIR, job_id) + (f" (which is {real})" if is_elsewhere else "")
