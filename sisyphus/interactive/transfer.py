"""Taking over finished jobs: from another setup under the same ids, or from an earlier graph under new ones."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator

from sisyphus import global_settings as gs
from sisyphus.errors import SisyphusError
from sisyphus.files import point_link, write_atomically
from sisyphus.graph import graph
from sisyphus.inspection.comparison import Comparer, Pair
from sisyphus.inspection.removal import check_mode
from sisyphus.job import Job
from sisyphus.manager.messages import label
from sisyphus.registry import created_jobs
from sisyphus.store.folders import class_name, folder_of, work_folder
from sisyphus.store.workdir import JobFolder
from sisyphus.targets import OutputLink

_MODES = ("dryrun", "symlink", "link", "copy", "hardlink")


def import_work_directory(directories: str | Iterable[str], mode: str = "dryrun", use_alias: bool = False) -> None:
    """Take the jobs of this graph that have finished in other work folders, and have no folder here.

    Args:
        mode: "dryrun", "symlink", "copy" or "hardlink". The other setup is never changed. If the original of a
            link is later gone or unfinished, the link is put aside and the job runs here.
        use_alias: The directories are `alias/` folders, and jobs are matched by their aliases, whatever their ids.
    """
    check_mode(mode, _MODES)
    roots = [os.fspath(directories)] if isinstance(directories, (str, os.PathLike)) else list(directories)
    if absent := [root for root in roots if not os.path.isdir(root)]:
        raise SisyphusError(f"There is no folder {absent[0]}. Name the work folder of another setup.")
    found = {}
    for job in graph.jobs():
        names = job._sis_alias_links() if use_alias else [job.job_id(), os.path.join("work", job.job_id())]
        sources = [os.path.abspath(os.path.join(root, name)) for root in roots for name in names]
        if finished := [source for source in sources if JobFolder(source).is_finished()]:
            found[job] = finished[0]
    _take_over(found, mode)


def export_graph(output_file: str | None = None) -> None:
    """Note which job makes each output, for `migrate_graph`. Without a file, print it."""
    text = json.dumps({"version": 1, "outputs": dict(_makers())}, indent=1)
    if output_file is None:
        print(text)
    else:
        write_atomically(os.path.abspath(output_file), text + "\n")


def migrate_graph(input_file: str, work_source: str | None = None, mode: str = "dryrun") -> None:
    """After an edit that changed ids but no result: give each job the finished one that stood in its place.

    The names of the job classes must stay the same.

    Args:
        input_file: Written by `export_graph` before the edit.
        work_source: Not supported: use `import_work_directory` before the edit.
        mode: As for `import_work_directory`.
    """
    check_mode(mode, _MODES)
    if work_source is not None:
        raise SisyphusError("work_source is not supported. Import that folder with the old config, then migrate.")
    before, comparer = _read_export(input_file), Comparer()
    pairs = [Pair(job_id, before[name]) for name, job_id in _makers() if before.get(name, job_id) != job_id]
    found = {}
    for first in [pair for pair in pairs if class_name(pair.job) == class_name(pair.old_job)]:
        for pair in comparer.walk(first):
            if pair.job in created_jobs and folder_of(pair.old_job).is_finished():
                found[created_jobs[pair.job]] = folder_of(pair.old_job).path
    _take_over(found, mode)


def _makers() -> Iterator[tuple[str, str]]:
    for target in graph.targets:
        if isinstance(target, OutputLink) and target.path.creator:
            yield os.path.join(target.prefix, target.name), target.path.creator.job_id()


def _read_export(file: str) -> dict[str, str]:
    try:
        with open(file, encoding="utf-8-sig") as stream:
            return json.load(stream)["outputs"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SisyphusError(f"{file} is no file of this `tk.export_graph` ({error}). Export the graph again.") from None


def _take_over(sources: dict[Job, str], mode: str) -> None:
    count = 0
    for job, source in sources.items():
        if not os.path.exists(job._sis_folder().path):
            print(f"{mode}: {label(job)} from {os.path.relpath(source, gs.BASE_DIR)}")
            count += 1
            if mode != "dryrun":
                _transfer(os.path.realpath(source), job, mode)
        elif not job._sis_finished():
            print(f"skipped: {label(job)} has an unfinished folder here. Remove that to import the job.")
    print(f"Finished jobs {'that could be' if mode == 'dryrun' else 'that were'} taken over: {count}")


def _transfer(source: str, job: Job, mode: str) -> None:
    """A copy gets its name last, so that half of one never passes for a finished job."""
    folder = job._sis_folder()
    parent, name = os.path.split(folder.path)
    if os.path.islink(folder.path):  # from an earlier import, whose original is gone
        folder.clear()
    if mode in ("symlink", "link"):
        moves_along = source.startswith(os.path.join(os.path.realpath(work_folder()), ""))
        point_link(folder.path, os.path.relpath(source, os.path.realpath(parent)) if moves_along else source)
        return
    partial = JobFolder(os.path.join(parent, f".{name}.{os.getpid()}.tmp"))
    try:
        shutil.copytree(source, partial.path, True, copy_function=os.link if mode == "hardlink" else shutil.copy2)
        partial.link_inputs(job)
        os.rename(partial.path, folder.path)
    finally:
        shutil.rmtree(partial.path, ignore_errors=True)
