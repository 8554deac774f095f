"""Audio that cannot be read where it lies, as in Parquet or a gzipped tar, is copied into a few large files."""

import os
from collections.abc import Iterable, Iterator

from runtime.corpus.readers.entries import Entry, Finding
from runtime.formats.atomic import atomic_path
from runtime.formats.audio_members import plain_member

PACK_BYTES = 1 << 27


def unpack_audio(findings: Iterable[Finding], folder: str, keep: bool = True) -> Iterator[Finding]:
    """The findings in their order, with audio in `folder` in place of content. Without `keep`, it soon goes again.

    An entry is handed on only when its file is complete, since the file cache may copy that at once.
    """
    for number, batch in enumerate(_batches(findings)):
        if not any(map(_content, batch)):
            yield from batch
            continue
        path = os.path.join(folder, f"{number}.pack")
        with atomic_path(path) as partial, open(partial, "wb") as file:
            for position, finding in enumerate(batch):
                if isinstance(finding, Entry) and finding.content is not None:
                    member = plain_member(path, file.tell(), file.write(finding.content))
                    batch[position] = finding.replace(audio=member)._replace(content=None)
        yield from batch
        if not keep:
            os.remove(path)


def _batches(findings: Iterable[Finding]) -> Iterator[list[Finding]]:
    """Findings wait only behind one with content."""
    batch, size = [], 0
    for finding in findings:
        batch.append(finding)
        size += _content(finding)
        if not 0 < size < PACK_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _content(finding: Finding) -> int:
    """Its size, and at least 1 if there is any."""
    return len(finding.content) + 1 if isinstance(finding, Entry) and finding.content is not None else 0
