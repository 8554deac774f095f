"""Fetching and unpacking the archive of a public corpus."""

import contextlib
import http.client
import logging
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from runtime.corpus.catalog.transfer import Transfer
from runtime.errors import DataError, MeropeError
from runtime.formats.text import open_binary
from runtime.progress import with_progress

log = logging.getLogger(__name__)


def download(url: str, target: Path, *, setting: str, md5: str | None = None) -> None:
    """Fetch `url`, unless an earlier run has. `setting` is where users can name a local copy instead."""
    if target.exists():
        return
    log.info("Downloading %s", url)
    remedy = (
        f'then name your copy in settings.py ({setting} = "...") or in the environment (SIS_{setting}=...), '
        "and start the manager with --retry."
    )
    transfer = Transfer(url, target)
    try:
        transfer.complete()
    except (OSError, http.client.HTTPException) as error:
        kept = f" --retry goes on from the {transfer.size:,} bytes so far." if transfer.size else ""
        raise MeropeError(
            f"Could not download {url} ({getattr(error, 'reason', error)}).{kept} "
            f"You can fetch it on a machine that has internet access, {remedy}"
        ) from error
    if md5 and (found := transfer.md5()) != md5:
        transfer.discard()
        raise DataError(
            f"{url} has arrived with the MD5 sum {found}, not {md5}, and was deleted. "
            f"--retry downloads it again. Or fetch it yourself, {remedy}"
        )
    transfer.deliver()


@contextlib.contextmanager
def local_copy(source: Path | None, url: str, folder: Path, *, setting: str, md5: str | None = None) -> Iterator[Path]:
    """`source`, or without one a download, which is deleted after use even if it was faulty.

    `folder` must outlast the task, since a download that breaks off is resumed from there.
    """
    if source is not None:
        check_exists(source, setting=setting)
        yield source
        return
    file = folder / f".{url.rpartition('/')[2]}"
    download(url, file, setting=setting, md5=md5)
    try:
        yield file
    finally:
        file.unlink()


@contextlib.contextmanager
def unpacked(source: Path) -> Iterator[Path]:
    """A folder itself, or the content of an archive in a temporary one."""
    if source.is_dir():
        yield source
        return
    with tempfile.TemporaryDirectory() as scratch:
        extract(source, Path(scratch))
        yield Path(scratch)


def check_exists(source: Path, *, setting: str) -> None:
    if not source.exists():
        raise MeropeError(f"{source} does not exist. Correct the setting {setting}, or SIS_{setting} if that is set.")


def extract(archive: Path, folder: Path) -> None:
    """Unpack a zip archive, or a tar archive with any compression. Nothing is written outside `folder`."""
    try:
        with open_binary(archive) as stream:
            if stream.peek(2)[:2] == b"PK":
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(folder, with_progress(zipped.infolist(), "files", len(zipped.infolist())))
            else:
                with tarfile.open(fileobj=stream, mode="r|*") as tarred:
                    _extract_tar(tarred, folder)
                stream.read(2**20)  # past the padding, to gzip's checksum: tarfile itself would never test it
    except (tarfile.TarError, zipfile.BadZipFile, RuntimeError, UnicodeError, zlib.error, EOFError) as error:
        raise DataError(
            f"{archive} cannot be unpacked ({error}). Fetch it again, or unpack it yourself and give the folder."
        ) from error


def _extract_tar(archive: tarfile.TarFile, folder: Path) -> None:
    members = with_progress(archive, "files unpacked")
    if hasattr(tarfile, "data_filter"):
        archive.extractall(folder, members, filter="data")
        return
    for member in members:  # Debian 12 has Python 3.11.2, and filters came with 3.11.4
        if not (member.isfile() or member.isdir()) or member.name.startswith("/") or ".." in Path(member.name).parts:
            raise tarfile.TarError(f"{member.name!r} is no plain file inside the folder")
        archive.extract(member, folder, set_attrs=False)
