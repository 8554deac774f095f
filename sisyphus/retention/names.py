"""Finds the names of files: in a job's attributes, and in files that list others."""

import contextlib
import gzip
import io
import itertools
import os
import pathlib
import pickle
import pickletools
import re
import types
import zlib
from typing import Any

from sisyphus.job import Job
from sisyphus.job_path import AbstractPath

_SEPARATORS = r"""\s"'<>,;|=()\[\]{}"""
#: A word with a slash; and the same up to its last slash. They start only where a word does, and so take linear time.
_NAME = re.compile(rf"(?<![^{_SEPARATORS}])[^{_SEPARATORS}/]*/[^{_SEPARATORS}]*")
_FOLDER = re.compile(rf"(?<![^{_SEPARATORS}])[^{_SEPARATORS}]*/")
_BLOCK = 1024**2
#: So many files at the top of a folder are looked into.
_MOST_FILES = 100


def names_in_text(text: str) -> set[str]:
    """A short text may also be one name with spaces in it."""
    whole = {text} if "/" in text and "\n" not in text and len(text) < 1000 else set()
    return whole | set(_NAME.findall(text))


def names_in_job(job: Job) -> set[str]:
    """Those that it holds as text, and that therefore are no inputs."""
    collector = _TextCollector(io.BytesIO())
    for value in [job._sis_kwargs, *(value for name, value in vars(job).items() if not name.startswith("_sis_"))]:
        with contextlib.suppress(Exception):  # what cannot be pickled never reaches a worker
            collector.dump(value)
    return {name for text in collector.texts for name in names_in_text(text)}


def names_in_pickle(pickled: bytes) -> set[str]:
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    return {name for text in texts for name in names_in_text(text)}


def folders_listed_in(path: str) -> set[str]:
    """The folders of the files that a text file names, plain or gzipped. A folder stands for the files at its top."""
    if not os.path.isdir(path):
        return _folders_in_file(path)
    with os.scandir(path) as entries:
        files = [entry.path for entry in itertools.islice(entries, _MOST_FILES)]
    return {folder for file in files for folder in _folders_in_file(file)}


def _folders_in_file(path: str) -> set[str]:
    """A file is read to its end only if its first block is text with a slash."""
    folders: set[str] = set()
    if not os.path.isfile(path):
        return folders
    with open(path, "rb") as raw, contextlib.suppress(EOFError, gzip.BadGzipFile, zlib.error):
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        block = file.read(_BLOCK)
        if b"\0" in block or b"/" not in block:
            return folders
        while block:
            folders.update(_FOLDER.findall(os.fsdecode(block + file.readline(_BLOCK))))
            block = file.read(_BLOCK)
    return folders


class _TextCollector(pickle.Pickler):
    """Pickling reaches all that a worker would get, in objects of any class."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.texts: set[str] = set()

    def persistent_id(self, value: Any) -> str | None:
        """Anything but None ends the descent."""
        if isinstance(value, (str, pathlib.PurePath)):
            if "/" in (text := str(value)):
                self.texts.add(text)
            return None
        return "skipped" if isinstance(value, (Job, AbstractPath, type, types.FunctionType)) else None
