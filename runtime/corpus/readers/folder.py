"""A folder of audio files, each with a transcript of the same name, or with a line in a list of transcripts.

Transcripts may lie in a parallel folder (`wav/a.wav`, `txt/a.txt`). A list has lines of the form `name words`, as
in LibriSpeech's `*.trans.txt`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from runtime.corpus.readers.entries import Finding, Place, Problem, ReadOptions, make_entry, malformed
from runtime.corpus.readers.fields import AUDIO_SUFFIXES, is_audio_name
from runtime.errors import DataError
from runtime.formats.text import common_encodings, composed, read_lines

_TRANSCRIPT_SUFFIX = re.compile(r"\.(?:normalized\.txt|txt|lab)$|(?:(?<=/)|^)text$", re.IGNORECASE)
_DOCUMENTATION = re.compile(r"readme|licen[cs]e|copying|notes|changelog|books|chapters|speaker.?(s|info)", re.I)


class _Transcript(NamedTuple):
    place: Place
    text: str
    listed_as: str | None = None  # its id in a list


def read_folder(folder: str, options: ReadOptions) -> Iterator[Finding]:
    """Utterances in the order of their paths. The tag is the id in a list, or else the path without its suffix."""
    files = list(walk(folder))
    usual = {name: _key(name) for name in files if name.lower().endswith(AUDIO_SUFFIXES)}
    taken = set(map(os.path.basename, usual.values()))  # where there is a.wav, a.mp4 is what it was made from
    others = {name for name in files if is_audio_name(name) and os.path.basename(_key(name)) not in taken}
    recordings = _Recordings([name for name in files if name in usual or name in others])
    if not recordings.files:
        raise DataError(f"{folder} is no corpus: it holds no audio files, no manifest and no wav.scp.")
    transcripts: dict[str, _Transcript] = {}
    texts = {os.path.join(folder, name): name for name in files if _may_hold_transcripts(name, recordings)}
    encodings = {} if options.encoding else common_encodings(texts, f"the transcripts in {folder}")
    for path, name in texts.items():
        for found in _read_transcripts(path, name, recordings, encodings.get(path, options.encoding)):
            if isinstance(found, Problem):
                yield found
            elif (first := transcripts.setdefault(*found)) is not found[1]:
                yield Problem(found[1].place, "duplicate id", f"{found[0]!r} also has a transcript in {first.place}")
    for name in recordings.files:
        path, key = os.path.abspath(os.path.join(folder, name)), _key(name)
        place, text, listed_as = transcripts.get(key) or _Transcript(Place(path), "")
        if usual and name not in usual and key not in transcripts:
            options.note("Videos and other unusual recordings without a transcript are left out")
            continue
        if transcripts and key not in transcripts:
            yield Problem(place, "missing transcript", f"neither {os.path.basename(key)}.txt nor a list has its text")
            continue
        tag = listed_as if listed_as and recordings.is_unique(listed_as) else key
        speaker = tag.partition("-")[0] if place.file.endswith(".trans.txt") and "-" in tag else None
        yield make_entry(
            place if listed_as else Place(path), tag=tag, text=text, audio=path, speaker=speaker, recording=tag
        )


class _Recordings:
    """The audio files of the folder, known by their keys: relative paths without suffix."""

    def __init__(self, files: list[str]) -> None:
        self.files = files
        self._keys = set(map(_key, files))
        self._keys_by_stem = defaultdict(list)
        for key in self._keys:
            self._keys_by_stem[os.path.basename(key)].append(key)

    def find(self, name: str, near: str) -> str | None:
        """The key that `name` means in a file of the folder `near`: in that folder, from the top, or anywhere."""
        name = _key(name) if is_audio_name(name) else composed(name)
        path = composed(os.path.normpath(os.path.join(near, name)))
        if path in self._keys or ("/" in name and name in self._keys):
            return path if path in self._keys else name
        candidates = self._keys_by_stem.get(os.path.basename(name), [])
        if len(candidates) > 1:  # in parallel folders, only the top one differs
            candidates = [key for key in candidates if key.partition("/")[2] == path.partition("/")[2]]
        return candidates[0] if len(candidates) == 1 else None

    def is_unique(self, stem: str) -> bool:
        return len(self._keys_by_stem.get(stem, [])) == 1


def _may_hold_transcripts(name: str, recordings: _Recordings) -> bool:
    if not _TRANSCRIPT_SUFFIX.search(name) or name.endswith(".original.txt"):  # LibriTTS has a normalised one too
        return False
    near, stem = os.path.split(_TRANSCRIPT_SUFFIX.sub("", name))
    return not _DOCUMENTATION.fullmatch(stem) or recordings.find(stem, near) is not None


def _read_transcripts(
    path: str, name: str, recordings: _Recordings, encoding: str | None
) -> Iterator[tuple[str, _Transcript] | Problem]:
    """The transcripts in one text file, each with the key of its audio."""
    near, stem = os.path.split(_TRANSCRIPT_SUFFIX.sub("", name))
    key = recordings.find(stem, near) if stem else None
    try:
        lines = list(read_lines(path, encoding))
    except DataError as error:
        yield malformed(Place(path), error)
        return
    if key is not None:
        yield key, _Transcript(Place(path), " ".join(lines))
        return
    rows = [(Place(path, number), line.split(maxsplit=1)) for number, line in enumerate(lines, 1) if line.strip()]
    keys = [recordings.find(fields[0], near) for _, fields in rows]
    if not any(keys):
        yield Problem(Place(path), "missing audio", "no audio file has its name, or a name that it lists")
        return
    for key, (place, (listed_as, *text)) in zip(keys, rows, strict=True):
        if key is None:
            yield Problem(place, "missing audio", f"no audio file is named {listed_as!r:.60}")
        else:
            yield key, _Transcript(place, "".join(text), os.path.basename(key))


def _key(name: str) -> str:
    return composed(os.path.splitext(name)[0])


def walk(top: str, folder: str = "", above: frozenset[str] = frozenset()) -> Iterator[str]:
    """The relative paths of all files, sorted, without hidden ones. Links are followed, but not in circles."""
    real = os.path.realpath(os.path.join(top, folder))
    if real in above:
        return
    with os.scandir(real) as scan:
        entries = sorted(scan, key=lambda entry: composed(entry.name))
    for entry in entries:
        if not entry.name.startswith(".") and entry.name != "__MACOSX":
            name = os.path.join(folder, entry.name)
            yield from walk(top, name, above | {real}) if entry.is_dir() else [name]
