"""Lists of files: those in a job's folder, and those that the configs have registered."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.graph import graph
from sisyphus.store.workdir import JobFolder
from sisyphus.targets import OutputLink
from sisyphus.web.files import JobFiles, NotServed
from sisyphus.web.snapshot import Snapshot

#: From a job's id and a file's name to the key that opens the file.
FileKey = Callable[[str, str], str]

_MOST_LISTED = 500
_LONGEST_VALUE = 200  # bytes


def describe(files: JobFiles, name: str) -> dict[str, Any]:
    """`kind` is file, folder, missing or outside. A file of one short line, as a Variable's is, has a `value`."""
    try:
        found = os.stat(files.location(name))
    except NotServed:
        return {"name": name, "kind": "outside"}
    except OSError:
        return {"name": name, "kind": "missing"}
    if stat.S_ISDIR(found.st_mode):
        return {"name": name, "kind": "folder", "modified": found.st_mtime}
    return {"name": name, "kind": "file", "modified": found.st_mtime, "size": found.st_size, **_value(files, name)}


def listing(job_id: str, folder: str, file_key: FileKey) -> dict[str, Any]:
    files = JobFiles(job_id)
    names = [os.path.join(folder, name) for name in sorted(JobFolder(files.location(folder)).entries())]
    entries = [describe(files, name) | {"key": file_key(job_id, name)} for name in names[:_MOST_LISTED]]
    return {"entries": entries, "total": len(names)}


def registered(snapshot: Snapshot, search: str, file_key: FileKey) -> dict[str, Any]:
    """The outputs that `search` finds. `pages` are the HTML files that one is or holds."""
    targets = {os.path.join(t.prefix, t.name): t for t in graph.targets if isinstance(t, OutputLink)}
    titles = _found(targets, search)
    entries = []
    for title in titles[:_MOST_LISTED]:
        target = targets[title]
        entry: dict[str, Any] = {"title": title, "complete": snapshot.overview.targets.get(target.name, False)}
        if job := target.path.creator:
            job_id, files = job.job_id(), JobFiles(job.job_id())
            entry |= describe(files, os.path.normpath(f"output/{target.path.path}")) | {"job": job_id}
            entry["pages"] = [{"name": name, "key": file_key(job_id, name)} for name in _pages(files, entry)]
        entries.append(entry)
    return {"entries": entries, "total": len(titles)}


def _found(titles: Iterable[str], search: str) -> list[str]:
    """With each word in their names or, as `output/NAME`, in their places. A name that is given in full comes first."""
    search = search.lower().replace(f"{gs.BASE_DIR}/".lower(), "").strip()
    folder = f"{gs.OUTPUT_DIR}/".lower()

    def fits(title: str, word: str) -> bool:
        if word.startswith("-"):
            return word == "-" or not fits(title, word[1:])
        return word in title or (word.startswith(folder) and f"{folder}{title}/".startswith(word))

    def is_exact(title: str) -> bool:
        return search.rstrip("/") in (title, folder + title)

    found = [title for title in titles if all(fits(title.lower(), word) for word in search.split())]
    return sorted(found, key=lambda title: (not is_exact(title.lower()), title))


def _pages(files: JobFiles, entry: dict[str, Any]) -> list[str]:
    names = [entry["name"]] if entry["kind"] == "file" else []
    if entry["kind"] == "folder":
        names = [f"{entry['name']}/{name}" for name in JobFolder(files.location(entry["name"])).entries()]
    return sorted(name for name in names if name.endswith(".html"))[:5]


def _value(files: JobFiles, name: str) -> dict[str, str]:
    with contextlib.suppress(UnicodeDecodeError):
        if (text := (files.read_loose(name, _LONGEST_VALUE) or b"").decode().strip()) and text.isprintable():
            return {"value": text}
    return {}
