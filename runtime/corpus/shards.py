"""The files through which the array tasks of an import share their work.

One task lists the source in parts. Each array task checks every n-th part. The last task joins them, and itself
checks any that are left, so the result is the same however many tasks there were.
"""

import itertools
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from runtime.corpus.checks import Checker
from runtime.corpus.readers.entries import Entry, Finding, Place, Problem
from runtime.formats.atomic import write_text
from runtime.formats.corpus import Utterance, utterance_fields
from runtime.progress import with_progress

PART_ENTRIES = 2000


class Parts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._count_file = folder / "count"  # written last

    def are_listed(self) -> bool:
        return self._count_file.exists()

    def write_listing(self, findings: Iterator[Finding]) -> None:
        self.remove()
        count = 0
        while part := list(itertools.islice(findings, PART_ENTRIES)):
            _write(self._file("listed", count), part)
            count += 1
        write_text(self._count_file, str(count))

    def check(self, checker: Checker, shard: int = 1, shards: int = 1) -> None:
        """Check the parts of one shard, counted from 1, unless that has been done."""
        parts = range(shard - 1, self._count(), shards)
        for part in with_progress(parts, "entries", len(parts)):
            if not self._file("checked", part).exists():
                listed = _read(self._file("listed", part))
                _write(self._file("checked", part), (each for finding in listed for each in checker.check(finding)))

    def checked(self) -> Iterator[Finding]:
        return (finding for part in range(self._count()) for finding in _read(self._file("checked", part)))

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _count(self) -> int:
        return int(self._count_file.read_text()) if self.are_listed() else 0

    def _file(self, stage: str, part: int) -> Path:
        return self._folder / f"{stage}.{part}.json"


def _write(path: Path, findings: Iterable[Finding]) -> None:
    rows = [
        (each.place, utterance_fields(each.utterance), *each[2:]) if isinstance(each, Entry) else each
        for each in findings
    ]
    write_text(path, json.dumps(rows))


def _read(path: Path) -> Iterator[Finding]:
    for place, second, *rest in json.loads(path.read_text()):
        is_entry = isinstance(second, dict)
        yield Entry(Place(*place), Utterance(**second), *rest) if is_entry else Problem(Place(*place), second, *rest)
