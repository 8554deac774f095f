"""Recognising the format of a corpus, by its content and not by its name."""

import os
import re
from collections.abc import Callable, Iterator

from runtime.corpus.readers import (
    bliss,
    columnar,
    folder,
    kaldi,
    lhotse,
    ogg_zip,
    records,
    speechbrain,
    table,
    webdataset,
)
from runtime.corpus.readers.entries import Entry, Finding, Place, Problem, ReadOptions
from runtime.corpus.readers.fields import is_audio_name, match_columns
from runtime.corpus.readers.shard_files import find_shards
from runtime.errors import DataError, abridged
from runtime.formats.corpus import FORMAT, Corpus
from runtime.formats.signatures import binary_format
from runtime.formats.text import first_characters, read_raw_lines

_MANIFEST_NAME = re.compile(r"[^.].*\.(csv|tsv|jsonl?|xml)(\.gz)?", re.IGNORECASE)


def _read_prepared(path: str, options: ReadOptions) -> Iterator[Finding]:
    return (Entry(Place(path, number), utterance) for number, utterance in enumerate(Corpus(path), 2))


def _read_recordings(path: str, options: ReadOptions) -> Iterator[Finding]:
    return lhotse.read_supervisions(lhotse.partner(path, "recordings", "supervisions"), options)


def _read_shards(path: str, options: ReadOptions) -> Iterator[Finding]:
    files = find_shards(path, options)
    if not files:
        raise DataError(f"{path} holds no .parquet, .arrow or .tar files.")
    options.note(f"The shards are {abridged(os.path.relpath(file, path) for file in files)}")
    for file in files:
        yield from (webdataset.read_webdataset if binary_format(file) == "tar" else columnar.read_columnar)(
            file, options
        )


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
    "SpeechBrain JSON": speechbrain.read_json,
    "Parquet": columnar.read_columnar,
    "Arrow": columnar.read_columnar,
    "WebDataset": webdataset.read_webdataset,
    "shards": _read_shards,
}
_OF_ONE_FILE = {
    "csv": "table",
    "json": "JSON manifest",
    "speechbrain": "table",
    "lhotse": "Lhotse cuts",
    "bliss": "Bliss",
    "oggzip": "OggZip",
    "parquet": "Parquet",
    "arrow": "Arrow",
    "webdataset": "WebDataset",
}


def recognise(path: str, options: ReadOptions) -> tuple[str, str]:
    """The format (the name of a reader, "HDF" or "search output"), and the file or folder to read it from."""
    if not os.path.exists(path):
        raise DataError(f"There is no file or folder {path}.")
    if options.files is not None and not os.path.isdir(path):
        raise DataError(f"`files` chooses among the shards in a folder, but {path} is a file.")
    if options.format is not None:
        return _as_named(path, options.format, options)
    if os.path.isdir(path):
        return _recognise_folder(path, options)
    parent, name = os.path.split(path)
    if name in kaldi.FILES and kaldi.is_data_directory(parent or "."):
        return "Kaldi", parent or "."
    if cuts := lhotse.shar_cuts_of(path):
        return "Lhotse cuts", cuts
    return _recognise_file(path, options), path


def _as_named(path: str, named: str, options: ReadOptions) -> tuple[str, str]:
    """Only the variant of a format is left to be told from the content."""
    is_folder = os.path.isdir(path)
    if named == "kaldi":
        data_folder = path if is_folder else os.path.dirname(path) or "."
        if not kaldi.is_data_directory(data_folder):
            raise DataError(f"{data_folder} is no Kaldi data directory: it has no wav.scp.")
        return "Kaldi", data_folder
    if is_folder:
        if named == "folder":
            return "folder", path
        if named in ("parquet", "arrow", "webdataset"):
            return "shards", path
        if named == "lhotse" and (found := _recognise_folder(path, options))[0].startswith("Lhotse"):
            return found
        raise DataError(f"{path} is a folder. With the format {named!r}, name the file in it.")
    if named == "folder":
        raise DataError(f"{path} is a file, and the format 'folder' needs a folder.")
    if named == "lhotse":
        path = lhotse.shar_cuts_of(path) or path
        return f"Lhotse {lhotse.kind_of(records.first_record(path, options.encoding)) or 'cuts'}", path
    if named == "speechbrain" and first_characters(path, options.encoding).startswith("{"):
        return "SpeechBrain JSON", path
    return _OF_ONE_FILE[named], path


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
    if options.format is None:
        options.note(f"The format of {path} is: {kind}")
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
        return "WebDataset" if kind == "tar" else kind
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
        if not _is_search_output(path, options):
            return _recognise_records(path, options)
        return "SpeechBrain JSON" if speechbrain.JSON_BEGINNING.match(start) else "search output"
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
    if options.files is not None:
        return "shards", path
    if any(lhotse.shar_cuts_of(os.path.join(path, name)) for name in os.listdir(path)):
        return "Lhotse cuts", path
    files = [os.path.join(path, name) for name in sorted(os.listdir(path)) if _MANIFEST_NAME.fullmatch(name)]
    kinds = {file: kind for file in files if (kind := _manifest_kind(file, options))}
    if len(kinds) > 1:
        raise DataError(f"{path} holds several manifests: {abridged(map(os.path.basename, kinds))}. Name one of them.")
    if kinds:
        return next((kind, file) for file, kind in kinds.items())
    has_only_shards = not any(map(is_audio_name, folder.walk(path))) and find_shards(path, options)
    return "shards" if has_only_shards else "folder", path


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
