"""Outputs appear by rename, so that a reader sees the old file or the whole new one."""

import contextlib
import errno
import gzip
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden name beside `path`, with the same suffix, that becomes `path` if the block succeeds."""
    target = Path(path)
    if _is_stream(target):
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, target.name)
            with open(Path(scratch, target.name), "rb") as written, open(target, "ab") as stream:
                shutil.copyfileobj(written, stream)
        return
    _prepare(target)
    partial = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name}")
    try:
        yield partial
        if not partial.is_symlink():
            with open(partial, "rb") as written:
                os.fsync(written.fileno())
        os.replace(partial, target)
    except OSError as error:
        if str(error.filename) == str(partial):  # a name that the user has never seen
            error.filename = str(target)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which a rename would replace."""
    return path.is_fifo() or path.is_char_device() or path.parent in (Path("/dev"), Path("/dev/fd"))


def _prepare(target: Path) -> None:
    if target.is_dir() and not target.is_symlink():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), error.filename) from None


def remove_partial_files(folder: Path, pattern: str) -> None:
    """Delete what killed writers have left of the files whose names match `pattern`."""
    for file in folder.glob(f".partial-????????-{pattern}"):
        file.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8, gzipped if the name ends in .gz."""
    data = text.encode()
    with atomic_path(path) as partial:
        partial.write_bytes(gzip.compress(data, compresslevel=6, mtime=0) if partial.suffix == ".gz" else data)


def link_file(source: str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    """A hard link, or else a copy. Unlike a symbolic link, it outlives the removal or the move of `source`."""
    with atomic_path(path) as partial:
        try:
            os.link(os.path.realpath(source), partial)
        except OSError:
            shutil.copyfile(source, partial)


def write_json(path: str | os.PathLike[str], value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")
