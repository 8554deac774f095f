"""Whose a job's folder is. Links let several setups reach one folder, and only one of them may change it."""

import contextlib
import os
import pickletools

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.store.folders import folder_of, is_inside, uncleared, work_folder


def other_owner(job_id: str) -> str | None:
    """The place that the folder's files belong to; None if they are this setup's.

    A folder belongs to the setup that last submitted its job, for as long as that setup leads to it. So a moved or
    copied folder is ours, and one that a copied setup still shares through a link is not.
    """
    path = folder_of(job_id).path
    if not os.path.exists(path):
        return None
    real = os.path.realpath(path)
    is_outside = not is_inside(real, os.path.realpath(work_folder()))
    setup, work = _origin(job_id)
    if not os.path.isdir(setup):
        return real if is_outside and os.path.islink(path) else None
    if os.path.samefile(setup, gs.BASE_DIR):
        return None
    if is_outside:
        return setup
    name = os.path.relpath(real, os.path.realpath(work_folder()))
    return setup if os.path.realpath(os.path.join(work, name)) == real else None


def check_ours(job_id: str) -> None:
    if owner := other_owner(job_id):
        raise SisyphusError(
            f"{os.path.realpath(folder_of(job_id).path)} belongs to {owner}, and this setup only links to it. "
            "Nothing was changed. Work on it from there."
        )


def check_saved_here(path: str) -> None:
    """A saved job has the absolute names of its outputs, so in a copied folder it would write into the original."""
    real, root = os.path.realpath(path), os.path.realpath(work_folder())
    job_id = os.path.relpath(path, work_folder()) if is_inside(path, work_folder()) else os.path.relpath(real, root)
    if job_id.startswith(".."):
        return
    check_ours(job_id)
    _, work = _origin(job_id)
    if work and os.path.realpath(original := os.path.join(work, job_id)) != real:
        raise SisyphusError(
            f"This job was saved in {original}, and would write there. "
            "Let `sis manager` run it, or `tk.run_job` in `sis console`."
        )


def check_own_files(job_id: str) -> None:
    """Before outputs are written again: those of a job that was imported by hard links are another setup's too."""
    setup, _ = _origin(job_id)
    if os.path.isdir(setup) and not os.path.samefile(setup, gs.BASE_DIR):
        files = [os.path.join(top, name) for top, _, names in os.walk(folder_of(job_id).path) for name in names]
        if any(os.lstat(file).st_nlink > 1 for file in files if "/output/" in file):
            raise SisyphusError(f"{job_id} shares its files with {setup}. Remove the job here, then run it anew.")


def _origin(job_id: str) -> tuple[str, str]:
    """The setup that last submitted the job, and its work folder; empty if unknown."""
    folder = folder_of(job_id)
    if origin := folder.origin():
        return origin["setup"], origin["work"]
    # Release 0.1.0 and RWTH's Sisyphus note none, but save the absolute names of the job's outputs.
    with contextlib.suppress(SisyphusError, OSError, EOFError, ValueError):
        for _, text, _ in pickletools.genops(folder.saved_job()):
            if isinstance(text, str) and text.startswith("/") and (own := f"/{uncleared(job_id)}/output/") in text:
                work = text.partition(own)[0]
                return gs.BASE_DIR if work == work_folder() else os.path.dirname(work), work
    return "", ""
