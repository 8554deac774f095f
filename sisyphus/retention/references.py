"""Which folders in `work/` depend on which, whatever config built them and however they name each other."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping

from sisyphus import global_settings as gs
from sisyphus.progress import with_progress
from sisyphus.retention.names import folders_listed_in, names_in_pickle, names_in_text
from sisyphus.store.folders import destination, folder_of, input_links, is_cleared, links_under, stored_jobs
from sisyphus.store.workdir import link_name

_MOST_LINKS = 40  # in a row, as for the kernel
_DEEPEST = 50  # a text with more slashes would exhaust the stack


def closure(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(start)
    pending = list(found)
    for job_id in with_progress(pending, "Following references between jobs"):
        added = set(neighbours(job_id)) - found
        found |= added
        pending += added
    return found


class References:
    """The work folder as it is now. Nothing is read twice, so make a new one after a change.

    A name leads to a job if it passes through a folder that is called as the job's is. That also holds for names
    from before the setup was moved or copied, and for those that go straight to another disk.

    Args:
        also: Jobs that count although they may have no folder.
    """

    def __init__(self, also: Iterable[str] = ()) -> None:
        self.stored = list(stored_jobs())
        self._by_link_name = {link_name(job_id): job_id for job_id in self.stored}
        self._by_last_part: dict[str, list[str]] = {}
        self._by_location: dict[str, str] = {}  # of jobs whose folder is a link
        for job_id in dict.fromkeys([*self.stored, *also]):
            self._by_last_part.setdefault(os.path.basename(job_id), []).append(job_id)
            if os.path.islink(path := folder_of(job_id).path):
                self._by_location[os.path.realpath(path)] = job_id
        self._real = functools.cache(self._real_path)
        self.named_by = functools.cache(self._named_by)
        self.listed_in = functools.cache(self._listed_in)
        self.linked_from = functools.cache(self._linked_from)
        self.read_by = functools.cache(self._read_by)

    def places(self, name: str) -> Iterator[tuple[str, str]]:
        """The jobs on the way to a file, each with the file's name inside the job's folder."""
        if name in self._by_last_part.get(os.path.basename(name), ()):  # a job's id is no file's name
            return
        for way in self._ways_to(name):
            parts = way.split("/")
            for end, part in enumerate(parts, 1):
                if candidates := self._by_last_part.get(part):
                    yield _best_fit(candidates, parts[:end]), "/".join(parts[end:])
                elif self._by_location and (job_id := self._by_location.get("/".join(parts[:end]))):
                    yield job_id, "/".join(parts[end:])

    def behind(self, inputs: Iterable[str], names: Iterable[str] = ()) -> set[str]:
        """The jobs that a reader of these files touches: those that hold them, and those whose files they list."""
        found = {job_id for name in names for job_id in self.named_by(name)}
        return found.union(*(self.named_by(path) | self.listed_in(path) for path in inputs))

    def inputs_of(self, job_id: str) -> list[str]:
        """The files that the job in this folder was given as paths."""
        return [line.removeprefix("INPUT: ") for line in _info(job_id) if line.startswith("INPUT: ")]

    def names_of(self, job_id: str) -> set[str]:
        """All that it was given in any form. For a finished job, the text of its arguments has to do."""
        folder = folder_of(job_id)
        arguments = [line.split(": ", 2)[-1] for line in _info(job_id) if not line.startswith(("ALIAS: ", "TAG: "))]
        names = {name for text in arguments for name in names_in_text(text)}
        if not folder.is_finished() and os.path.exists(folder.file("job.save")):
            names |= names_in_pickle(folder.saved_job())
        return names

    def with_ancestors(self, job_ids: Iterable[str]) -> set[str]:
        return closure(job_ids, self.read_by)

    def readers(self, job_ids: Iterable[str]) -> set[str]:
        wanted = set(job_ids)
        return {job_id for job_id in self.stored if not is_cleared(job_id) and self.read_by(job_id) & wanted}

    def lacks_a_creator(self, job_id: str) -> bool:
        """Whether the folder of a job that it has read from is gone."""
        return not is_cleared(job_id) and not input_links(job_id) <= self._by_link_name.keys()

    def with_descendants(self, job_ids: Iterable[str], also_read: Mapping[str, set[str]] | None = None) -> set[str]:
        """`also_read` says of jobs with or without a folder from which others they read."""
        readers: dict[str, list[str]] = {}
        stored = [(reader, self.read_by(reader)) for reader in self.stored if not is_cleared(reader)]
        for reader, read in [*stored, *(also_read or {}).items()]:
            for job_id in read:
                readers.setdefault(job_id, []).append(reader)
        return closure(job_ids, lambda job_id: readers.get(job_id, ()))

    def _ways_to(self, name: str) -> list[str]:
        """The name itself, and what each link in turn makes of it."""
        if "\0" in name:
            return []
        path = os.path.join(gs.BASE_DIR, name)
        ways = [os.path.normpath(path)]
        while len(ways) < _MOST_LINKS and os.path.islink(ways[-1]):
            ways.append(destination(ways[-1]))
        return list(dict.fromkeys([*ways, self._real(path)]))

    def _real_path(self, path: str) -> str:
        """As `os.path.realpath`, but the folders that thousands of names share are only looked at once."""
        parent, _, name = path.rpartition("/")
        if not parent or name in ("", ".", "..") or path.count("/") > _DEEPEST or os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(self._real(parent), name)

    def _named_by(self, name: str) -> set[str]:
        return {job_id for job_id, _ in self.places(name)}

    def _listed_in(self, path: str) -> set[str]:
        """Names in a file may start from its own folder or from the setup's."""
        folders = folders_listed_in(path)
        parent = path if os.path.isdir(path) else os.path.dirname(path)
        names = folders | {os.path.join(parent, folder) for folder in folders}
        if os.path.isdir(path) and not self.named_by(path):  # a job's links count as its own
            names.update(links_under(path, limit=10_000))
        return {job_id for name in names for job_id in self.named_by(name)}

    def _linked_from(self, job_id: str) -> set[str]:
        """The jobs that links in its `output/` lead to, or that its whole folder is a link to."""
        folder = folder_of(job_id)
        links = [*filter(os.path.islink, [folder.path]), *links_under(folder.file("output"))]
        return {other for link in links for other in self.named_by(destination(link))} - {job_id}

    def _read_by(self, job_id: str) -> set[str]:
        """`input/` also covers what `update()` added when the job ran."""
        creators = {self._by_link_name[name] for name in input_links(job_id) if name in self._by_link_name}
        by_name = self.behind(self.inputs_of(job_id), self.names_of(job_id))
        return (creators | by_name | self.linked_from(job_id)) - {job_id}


def _info(job_id: str) -> list[str]:
    try:
        with open(folder_of(job_id).file("info"), "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except FileNotFoundError:
        return []


def _best_fit(job_ids: list[str], parts: list[str]) -> str:
    """A class that has moved leaves two folders of one name, which their modules tell apart."""
    return max(job_ids, key=lambda job_id: len(os.path.commonprefix([job_id.split("/")[::-1], parts[::-1]])))
