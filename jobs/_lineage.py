"""What a finished job's folder tells of its software and its compute. Any of it may be missing."""

import ast
import contextlib
import json
import re
import tarfile
import zlib
from pathlib import Path
from typing import Any

from sisyphus import gs

_RECORD = re.compile(r"usage\.\w+\.\d+|submit_log\.\w+")
_MALFORMED = (ValueError, SyntaxError, TypeError, KeyError, AttributeError)  # as from a file that a crash cut off


def describe_job(job_id: str) -> dict[str, Any]:
    """An entry of `jobs` in results.json. It names no host, user or path, since a report is made to be passed on."""
    folder = Path(gs.BASE_DIR, gs.WORK_DIR, job_id)
    return {**_software(folder), "compute": _compute(_records(folder))}


def _software(folder: Path) -> dict[str, Any]:
    keys = ("started", "device", "versions", "git_revision")
    try:
        provenance = json.loads((folder / "output/provenance.json").read_bytes())
        return {key: provenance.get(key) for key in keys}
    except (OSError, *_MALFORMED):
        return dict.fromkeys(keys)


def _records(folder: Path) -> dict[str, bytes]:
    """Usage files and submit logs by name. A cleanup that runs meanwhile writes its archive before it removes them."""
    records = {}
    with contextlib.suppress(OSError):
        for file in folder.iterdir():
            if _RECORD.fullmatch(file.name):
                records[file.name] = file.read_bytes()
    damaged = contextlib.suppress(OSError, EOFError, tarfile.TarError, zlib.error)
    with damaged, tarfile.open(folder / "finished.tar.gz") as archive:
        for member in archive:
            name = member.name.removeprefix("./")
            if _RECORD.fullmatch(name) and (packed := archive.extractfile(member)):
                records[name] = packed.read()
    return records


def _compute(records: dict[str, bytes]) -> dict[str, Any] | None:
    """Sums over the job's workers. A usage file covers only the last attempt, so after a restart they are too low."""
    names = [name for name in records if name.startswith("usage.")]
    workers = []
    for name in names:
        with contextlib.suppress(*_MALFORMED):
            _, task, index = name.split(".")
            workers.append(_worker(records[name], _submissions(records.get(f"submit_log.{task}", b""), int(index))))
    if not workers:
        return None
    return {
        **{key: sum(worker[key] for worker in workers) for key in ("seconds", "core_seconds", "gpu_seconds")},
        "memory_gib": max(worker["memory_gib"] for worker in workers),
        "complete": len(workers) == len(names) and all(worker["attempts"] <= 1 for worker in workers),
    }


def _worker(usage_file: bytes, submissions: list[dict[str, Any]]) -> dict[str, float]:
    usage = ast.literal_eval(usage_file.decode())
    granted = {**(submissions[-1] if submissions else {}), **usage["requested_resources"]}
    seconds = 3600 * float(usage["used_time"])
    node_seconds = seconds * (granted.get("multi_node_slots") or 1)
    return {
        "seconds": seconds,
        "core_seconds": node_seconds * (granted.get("cpu") or 1),
        "gpu_seconds": node_seconds * (granted.get("gpu") or 0),
        "memory_gib": float(usage["max"]["rss"]),
        "attempts": len(submissions),
    }


def _submissions(log: bytes, index: int) -> list[dict[str, Any]]:
    found = []
    for line in log.splitlines():
        with contextlib.suppress(*_MALFORMED):
            indices, requirements = ast.literal_eval(line.decode())
            if index in indices:
                found.append(requirements)
    return found
