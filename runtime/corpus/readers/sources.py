"""Recognising the format of a corpus, by its content and not by its name."""

import os
import re
from collections.abc import Callable, Iterator

from runtime.corpus.readers import bliss, folder, kaldi, lhotse, ogg_zip, records, table
from runtime.corpus.readers.entries import Entry, Finding, Place, Problem, ReadOptions
from runtime.corpus.readers.fields import is_audio_name, match_columns
from runtime.errors import DataError, abridged
from runtime.formats.corpus import FORMAT, Corpus
from runtime.formats.signatures import binary_format
from runtime.formats.text import first_characters, read_raw_lines

_MANIFEST_NAME = re.compile(r"[^.].*\.(csv|tsv|jsonl?|xml)(\.gz)?", re.IGNORECASE)


def _read_prepared(path: str, options: ReadOptions) -> Iterator[Finding]:
    return (Entry(Place(path, number), utterance) for number, utterance in enumerate(Corpus(path), 2))


def _read_recordings(path: str, options: ReadOptions) -> Iterator[Finding]:
    return lhotse.read_supervisions(lhotse.partner(path, "recordings", "supervisions"), options)


_READERS: dict[str, Callable[[str, ReadOptions], Iterator[Finding]]] = {
    "prepared corpus": _read_prepared,
    "table": table.read_table,
    "JSON manifest": records.read_manifest,
    "Lhotse cuts": lhotse.read_cuts,
    "Lhotse supervisions": lhotse.read_supervisions,
    "Lhotse recordings": _read_recordings,
    "Kaldi": kaldi.read_kaldi,
    "Bliss": bliss.read_bliss,
    "OggZip": ogg_zip.read_ogg_zip,
    "folder": folder.read_folder,
}


def recognise(path: str, options: ReadOptions) -> tuple[str, str]:
    """The format (the name of a reader, "HDF" or "search output"), and the file or folder to read it from."""
    if os.path.isdir(path):
        return _recognise_folder(path, options)
    if not os.path.exists(path):
        raise DataError(f"There is no file or folder {path}.")
    parent, name = os.path.split(path)
    if name in kaldi.FILES and kaldi.is_data_directory(parent or "."):
        return "Kaldi", parent or "."
    return _recognise_file(path, options), path


def read_source(path: str, options: ReadOptions) -> Iterator[Finding]:
    """The entries of a corpus in any format, with unique tags, and its problems. No audio is opened."""
    kind, path = recognise(path, options)
    if kind == "HDF":
        raise DataError(
            f"{path} is an HDF file, which holds arrays and not the recordings and transcripts of a corpus. "
            "Import the corpus that it was made from. To train on the arrays themselves, skip the import and give the "
            "file as data to a model that declares extern_data."
        )
    if kind not in _READERS:
        raise DataError(f"{path} is no corpus of audio files and transcripts: its format is {kind}.")
    places: dict[str, Place] = {}
    for finding in _READERS[kind](path, options):
        if isinstance(finding, Problem):
            yield finding
        elif (tag := finding.utterance.tag) in places:
            yield Problem(finding.place, "duplicate id", f"{tag!r} is also in {places[tag]}")
        else:
            places[tag] = finding.place
            yield finding if finding.command is None or options.run_commands else _refuse_command(finding)


def _refuse_command(entry: Entry) -> Problem:
    cause = f"{entry.command!r:.200} is not run. If you trust this corpus, import it with run_commands=True"
    return Problem(entry.place, "pipe command", cause)


def _recognise_file(path: str, options: ReadOptions) -> str:
    if kind := binary_format(path):
        return kind
    if is_audio_name(path):
        raise DataError(f"{path} is one recording. Name its folder, or a manifest that lists it.")
    start = first_characters(path, options.encoding)
    if not start and not any(map(str.strip, read_raw_lines(path, options.encoding))):
        raise DataError(f"{path} is empty.")
    if start.startswith("<"):
        return "Bliss"
    if re.match(r"\[\s*[{\]]", start):
        return _recognise_records(path, options)
    if start.startswith("{"):
        return "search output" if _is_search_output(path, options) else _recognise_records(path, options)
    has_json_below_a_title = re.search(r'^\{\s*"', start, re.MULTILINE)
    return _recognise_records(path, options) if has_json_below_a_title else "table"


def _recognise_records(path: str, options: ReadOptions) -> str:
    record = records.first_record(path, options.encoding)
    if record.get("format") == FORMAT:
        return "prepared corpus"
    kind = lhotse.kind_of(record)
    return f"Lhotse {kind}" if kind else "JSON manifest"


def _is_search_output(path: str, options: ReadOptions) -> bool:
    """Whether this is one dict by tags, rather than JSON lines, whose keys name fields."""
    if path.lower().endswith((".jsonl", ".jsonl.gz")):
        return False
    record = records.first_record(path, options.encoding)
    fields = _named_fields(record, options)
    return not (record.get("format") == FORMAT or lhotse.kind_of(record) or "audio" in fields or len(fields) > 1)


def _named_fields(record: dict[str, object], options: ReadOptions) -> set[str]:
    """The fields of ours that the keys of `record` name."""
    return {field for key in record for field in match_columns([key], options.columns)}


def _recognise_folder(path: str, options: ReadOptions) -> tuple[str, str]:
    if kaldi.is_data_directory(path):
        return "Kaldi", path
    files = [os.path.join(path, name) for name in sorted(os.listdir(path)) if _MANIFEST_NAME.fullmatch(name)]
    kinds = {file: kind for file in files if (kind := _manifest_kind(file, options))}
    if len(kinds) > 1:
        raise DataError(f"{path} holds several manifests: {abridged(map(os.path.basename, kinds))}. Name one of them.")
    return next(((kind, file) for file, kind in kinds.items()), ("folder", path))


def _manifest_kind(path: str, options: ReadOptions) -> str | None:
    """The format of a file that was merely found in a folder; None unless it clearly lists a corpus."""
    try:
        kind = _recognise_file(path, options)
        is_clear = (
            kind in ("prepared corpus", "Lhotse cuts", "Lhotse supervisions")
            or (kind == "table" and table.has_header(path, options))
            or (
                kind == "JSON manifest"
                and {"audio", "text"} <= _named_fields(records.first_record(path, options.encoding), options)
            )
            or (kind == "Bliss" and "<corpus" in first_characters(path, options.encoding))
        )
    except (DataError, IsADirectoryError):
        return None
    return kind if is_clear else None
