"""What the page of one job shows."""

import os
import tarfile
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.inspection.explain import QUICK, Explainer
from sisyphus.inspection.overview import Overview
from sisyphus.inspection.rows import JobRow
from sisyphus.inspection.values import Value, arguments_of, output_names
from sisyphus.inspection.wording import drift_behind, drift_lines, job_lines
from sisyphus.manager import messages
from sisyphus.manager.drift import Drift
from sisyphus.registry import created_jobs
from sisyphus.store.state import FAILED, State
from sisyphus.store.workdir import JobFolder
from sisyphus.web import outputs, resources
from sisyphus.web.files import JobFiles, NotServed
from sisyphus.worker.sources import digest_of

#: Arguments may share their parts, so that written out they are far larger than in memory.
_MOST_VALUES = 50_000
_LONGEST_VALUE = 20_000


def summary(row: JobRow, is_stray: bool) -> dict[str, Any]:
    files = JobFiles(row.id)
    inputs = created_jobs[row.id]._sis_inputs if row.id in created_jobs else ()
    external = sorted(path.get_path() for path in inputs if path.creator is None)
    # What the scheduler will not run comes with a remedy of its own.
    can_be_retried = row.state in FAILED - {State.QUEUE_ERROR} and bool(row.workers) and not is_stray
    found: dict[str, Any] = {
        "folder": files.folder.path,
        "failure": row.failure,
        "advice": messages.advice_after_failure({row.state}) if can_be_retried else "",
        "externalInputs": [{"path": path, "exists": os.path.exists(path)} for path in external],
        "outputs": [outputs.describe(files, f"output/{name}") for name in output_names(row.id)],
    }
    try:
        logs = files.logs()
        return found | {"logs": logs, "tasks": resources.tasks(row, files, logs), "configs": _configs(files)}
    except NotServed:
        problem = "The job's files lie outside the work folder, as those of an imported job do, so they are not shown."
    except (tarfile.TarError, EOFError, OSError) as error:
        problem = f"The job's files cannot be read: {error}."
    return found | {"logs": [], "tasks": [], "configs": [], "problem": problem}


def _configs(files: JobFiles) -> list[str]:
    names = JobFolder(files.folder.file("output")).entries() if files.serves("output") else ()
    return sorted(f"output/{name}" for name in names if name.endswith(("config.py", ".config")))


def arguments(job_id: str) -> dict[str, Any]:
    """A tree. It is filled level by level, so that only the deepest values are left out of a huge one."""
    root: dict[str, Any] = {}
    pending: list[tuple[dict[str, Any], Value]] = [(root, arguments_of(job_id) or Value("unknown"))]
    for node, value in pending:
        node |= {"text": value.summary[:_LONGEST_VALUE], "job": value.job}
        if value.parts and len(pending) < _MOST_VALUES:
            node |= {"type": value.text, "parts": [{"name": step.removeprefix(".")} for step in value.parts]}
            pending += zip(node["parts"], value.parts.values(), strict=True)
    return root


def why(job_id: str, overview: Overview) -> list[str]:
    """The answer of `sis why JOB`, but without the text of files from outside the setup."""
    drift = drift_behind(job_id)
    return [
        *job_lines(Explainer(QUICK).explain(job_id), overview),
        *(messages.drift(edit) for edit in drift if not _lies_in_setup(edit)),
        *drift_lines(list(filter(_lies_in_setup, drift)), job_id),
    ]


def _lies_in_setup(edit: Drift) -> bool:
    """The old version must be the copy that its digest names."""
    file, old = os.path.realpath(os.path.join(gs.BASE_DIR, edit.file)), edit.old_text()
    is_copy = old is None or digest_of(old) == edit.digest
    return is_copy and file.startswith(os.path.join(os.path.realpath(gs.BASE_DIR), ""))
