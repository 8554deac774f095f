"""RETURNN's OggZip: `NAME.txt` lists the utterances, and their audio lies below `NAME/`. Nothing is unpacked."""

import os
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from runtime.corpus.readers.entries import Entry, Finding, Place, Problem, ReadOptions, make_entry
from runtime.corpus.readers.records import list_records
from runtime.errors import DataError, abridged
from runtime.formats.audio_members import zip_member
from runtime.formats.text import composed, decode_text, read_limited

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


def read_ogg_zip(path: str, options: ReadOptions) -> Iterator[Finding]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {composed(member.filename): member for member in archive.infolist()}
            name = _content_name(path, members)
            with archive.open(members[f"{name}.txt"]) as listing:
                text = decode_text(read_limited(listing, path), path, options.encoding)
    except DataError:
        raise
    except _ZIP_ERRORS as error:
        raise DataError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    has_audio = any(key.startswith(f"{name}/") and not key.endswith("/") for key in members)
    for record in list_records(text, f"{path}/{name}.txt"):
        if isinstance(record, Problem):
            yield record
            continue
        place, values = record
        audio = _find_audio(place, path, members, f"{name}/{values.get('file')}") if has_audio else None
        yield audio if isinstance(audio, Problem) else _entry(place, values, audio)


def _content_name(path: str, members: dict[str, zipfile.ZipInfo]) -> str:
    """NAME, which is that of the archive unless it has been renamed."""
    names = [key.removesuffix(".txt") for key in members if key.endswith(".txt") and "/" not in key]
    own_name = composed(os.path.basename(path)).removesuffix(".zip")
    if own_name in names:
        return own_name
    if len(names) != 1:
        raise DataError(
            f"{path} is no OggZip: it needs one list of utterances, {own_name}.txt, and has "
            f"{abridged(name + '.txt' for name in names) or 'none'}. If it is a folder of recordings, unpack it."
        )
    return names[0]


def _find_audio(place: Place, path: str, members: dict[str, zipfile.ZipInfo], name: str) -> str | Problem:
    member = members.get(posixpath.normpath(composed(name)))
    if member is None:
        return Problem(place, "missing audio", f"the archive has no member {name!r}")
    is_encrypted = member.flag_bits & 1
    if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return Problem(place, "unreadable audio", f"{name!r} is encrypted, or packed in an unusual way. Zip it again")
    return zip_member(os.path.abspath(path), member)


def _entry(place: Place, values: dict[str, Any], audio: str | None) -> Finding:
    tag = values.get("seq_name") or values.get("file")
    finding = make_entry(
        place,
        tag=tag,
        text=values.get("text"),
        audio=audio,
        duration=values.get("duration"),
        speaker=values.get("speaker_name"),
        recording=tag,  # each member is a recording of its own, whose times begin at 0
    )
    return finding._replace(whole_file=True) if isinstance(finding, Entry) else finding
