"""Which checkpoints of a training can go."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from runtime.formats.learning_rates import EpochData
from runtime.specs.configs.training import Cleanup
from runtime.training.selection import checkpoint_path, ranked_epochs, saved_epochs

log = logging.getLogger(__name__)

File = str | os.PathLike[str]
_JOB_FOLDER = re.compile(r"\w+\.[A-Za-z0-9]{12}")
_FINISHED_MARKERS = ("finished", "finished.tar.gz")


def surplus_epochs(prefix: File, history: Mapping[int, EpochData], rule: Cleanup, needed: Collection[int]) -> list[int]:
    """The saved epochs that `rule` does not keep, and that no job needs."""
    if not (saved := saved_epochs(prefix)):
        return []
    kept = {*saved[-rule.keep_last_n :], *needed, *(_milestones(saved[-1]) if rule.keep is None else rule.keep)}
    present = {epoch: data for epoch, data in history.items() if epoch in saved}
    for key in _judging_keys(present):
        kept.update(ranked_epochs(present, key)[: rule.keep_best_n])
    users = _users(Path(prefix).parent)
    whole_folder = users.get(os.path.realpath(Path(prefix).parent))
    surplus = []
    for epoch in sorted(set(saved) - kept):
        if user := whole_folder or users.get(os.path.realpath(checkpoint_path(prefix, epoch))):
            log.info("Epoch %d is kept for %s", epoch, user)
        else:
            surplus.append(epoch)
    return surplus


def epoch_files(prefix: File, epoch: int) -> list[Path]:
    weights = checkpoint_path(prefix, epoch)
    return [file for file in (weights.with_suffix(".opt.pt"), weights) if file.exists()]


def remove_epochs(prefix: File, epochs: Collection[int]) -> None:
    for epoch in epochs:
        for file in epoch_files(prefix, epoch):
            file.unlink()
    if epochs:
        log.info("Removed the checkpoints of the epochs %s", ", ".join(map(str, epochs)))


def _judging_keys(history: Mapping[int, EpochData]) -> set[str]:
    """The scores on held-out data; those on the training data only if there are no others."""
    keys = {key for data in history.values() for key in data.error if not key.startswith(":")}
    return {key for key in keys if not key.startswith("train_")} or keys


def _milestones(last: int) -> set[int]:
    """They thin out as the training grows longer."""
    every, first = (4, 5) if last <= 10 else (20, 5) if last <= 50 else (40, 10) if last <= 100 else (80, 20)
    return {*range(every, last + 1, every), *(first << doublings for doublings in range(last.bit_length()))}


def _users(models: Path) -> dict[str, Path]:
    """If `models` is in a job's folder: who uses each file or folder, among the jobs and the outputs of its setup.

    A finished job counts for the files that it has read, since it may be run again, but not for a whole folder: a
    job that chooses a checkpoint from one keeps a hard link.
    """
    users: dict[str, Path] = {}
    for work in _work_folders(models):
        for job in _job_folders(work):
            is_finished = any((job / marker).exists() for marker in _FINISHED_MARKERS)
            users |= {path: job for path in _inputs(job) if not (is_finished and os.path.isdir(path))}
        for setup in {work.parent, Path.cwd()}:  # the work folder is often a link to another disk
            links = (link for link in (setup / "output").rglob("*") if link.is_symlink())
            users |= {os.path.realpath(link): link for link in links if link.is_file()}
    return users


def _work_folders(models: Path) -> set[Path]:
    """Above the job's folder lie those of its module, such as jobs/training, and then that of all jobs."""
    folders = set()
    for path in (models.absolute(), models.resolve()):
        if job := next((folder for folder in path.parents if _is_job(folder)), None):
            named = (folder for folder in job.parents if folder.name == "work")
            folders.add(next(named, job.parents[min(2, len(job.parents) - 1)]))
    return folders


def _is_job(folder: Path) -> bool:
    return _JOB_FOLDER.fullmatch(folder.name) is not None and (folder / "info").is_file()


def _job_folders(work: Path) -> Iterator[Path]:
    for parent, names, _ in os.walk(work):
        yield from (job for name in names if _is_job(job := Path(parent, name)))
        names[:] = [name for name in names if not _JOB_FOLDER.search(name)]


def _inputs(job: Path) -> list[str]:
    lines = (job / "info").read_text(errors="surrogateescape").splitlines()
    return [os.path.realpath(line.removeprefix("INPUT: ")) for line in lines if line.startswith("INPUT: ")]
