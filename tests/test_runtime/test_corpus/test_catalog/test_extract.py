import contextlib
import gzip
import io
import tarfile
import zipfile

import pytest

from runtime.corpus.catalog.download import extract
from runtime.errors import DataError


def write_tar(path, files):
    with gzip.GzipFile(path, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


@pytest.fixture(autouse=True, params=["this Python", "without tar filters"])
def python(request, monkeypatch):
    if request.param == "without tar filters":
        monkeypatch.delattr(tarfile, "data_filter", raising=False)


either_kind = pytest.mark.parametrize("write", [write_tar, write_zip])


@either_kind
def test_files_are_unpacked(tmp_path, write):
    write(tmp_path / "archive", {"./a/b.txt": b"one", "c.txt": b"two"})
    extract(tmp_path / "archive", tmp_path / "out")
    assert [file.read_text() for file in sorted((tmp_path / "out").rglob("*.txt"))] == ["one", "two"]


@either_kind
@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "..\\outside", "{folder}/outside"])
def test_nothing_is_written_outside(tmp_path, write, name):
    write(tmp_path / "archive", {name.format(folder=tmp_path): b"x"})
    with contextlib.suppress(DataError):  # the member is refused, or lands inside
        extract(tmp_path / "archive", tmp_path / "out")
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_to_the_outside_and_devices_are_refused(tmp_path, kind):
    info = tarfile.TarInfo("link")
    info.type, info.linkname = kind, str(tmp_path)
    with tarfile.open(tmp_path / "archive", "w") as archive:
        archive.addfile(info)
    with pytest.raises(DataError, match="cannot be unpacked .'link'"):
        extract(tmp_path / "archive", tmp_path / "out")


@either_kind
def test_a_cut_or_changed_archive_gives_no_wrong_file(tmp_path, write):
    files = {f"{index}.txt": bytes(range(256)) * index for index in range(4)}
    write(tmp_path / "whole", files)
    whole = (tmp_path / "whole").read_bytes()
    for position in range(0, len(whole), 7):
        flipped = whole[:position] + bytes([whole[position] ^ 0x41]) + whole[position + 1 :]
        for kind, damaged in {"cut": whole[:position], "flipped": flipped}.items():
            (tmp_path / "archive").write_bytes(damaged)
            out = tmp_path / f"{kind}{position}"
            try:
                extract(tmp_path / "archive", out)
            except DataError:
                continue
            assert {file.name: file.read_bytes() for file in out.iterdir()}.items() <= files.items()
