import shutil
import tarfile

import pytest

from runtime.corpus.catalog import librispeech
from runtime.errors import DataError
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from tests.miniatures import write_librispeech

FILES = ["104-7-0000.flac", "104-7-0001.flac", "104-7-0002.flac", "104-7.trans.txt"]


@pytest.fixture
def copy(tmp_path, server, monkeypatch):
    """An unpacked local copy. The server has the archive of dev-clean, and the text."""
    top = write_librispeech(tmp_path / "copy")
    with tarfile.open(server.folder / "dev-clean.tar.gz", "w:gz") as archive:
        for name in ("README.TXT", "dev-clean"):
            archive.add(top / name, f"LibriSpeech/{name}")
    shutil.copy(top / librispeech.TEXT_NAME, server.folder)
    monkeypatch.setattr(librispeech, "AUDIO_URL", server.url)
    monkeypatch.setattr(librispeech, "TEXT_URL", server.url)
    return top


@pytest.mark.parametrize("where", ["download", "archives", "folder", "folder above"])
def test_a_part_is_the_same_wherever_it_comes_from(copy, server, tmp_path, caplog, where):
    source = {"download": None, "archives": server.folder, "folder": copy, "folder above": copy.parent}[where]
    for _ in range(2):  # as when the job is resumed
        librispeech.fetch_part("dev-clean", source, tmp_path / "out/dev-clean")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["dev-clean"]
    assert sorted(path.name for path in (tmp_path / "out/dev-clean/104/7").iterdir()) == FILES
    assert len(server.requests) == (where == "download")
    assert "3 FLAC files, not 2703" in caplog.text


def test_a_damaged_download_is_not_kept(copy, server, tmp_path):
    served = server.folder / "dev-clean.tar.gz"
    whole = served.read_bytes()
    served.write_bytes(whole[:-2000])
    with pytest.raises(DataError):
        librispeech.fetch_part("dev-clean", None, tmp_path / "out/dev-clean")
    served.write_bytes(whole)
    librispeech.fetch_part("dev-clean", None, tmp_path / "out/dev-clean")
    assert sorted(path.name for path in (tmp_path / "out/dev-clean/104/7").iterdir()) == FILES


def test_a_part_that_the_local_copy_lacks_is_not_downloaded(copy, server, tmp_path):
    with pytest.raises(DataError, match="neither the folder dev-other nor dev-other.tar.gz"):
        librispeech.fetch_part("dev-other", server.folder, tmp_path / "out/dev-other")
    assert not server.requests


def test_the_text_is_downloaded_only_if_the_local_copy_lacks_it(copy, server, tmp_path):
    librispeech.fetch_text(copy, tmp_path / "linked.gz")
    assert not server.requests
    librispeech.fetch_text(copy / "dev-clean", tmp_path / "downloaded.gz")
    assert (tmp_path / "downloaded.gz").read_bytes() == (tmp_path / "linked.gz").read_bytes()


def test_speakers_go_to_dev_and_test_in_turn_and_samples_take_every_tenth(tmp_path):
    tags = [f"{speaker}-1-{number:04}" for speaker in (84, 174, 251, 1272) for number in range(8)]
    corpus = [Utterance(tag=tag, text="A", audio="/a.flac", duration=1.0, speaker=tag.split("-")[0]) for tag in tags]
    write_corpus(tmp_path / "all", corpus)
    files = {name: tmp_path / name for name in ("out_dev", "out_test")}
    librispeech.split_dev(corpus=tmp_path / "all", **files)
    dev, test = ([utterance.tag for utterance in Corpus(file)] for file in files.values())
    assert (dev, test) == (["251-1-0000", "84-1-0002"], ["1272-1-0000", "174-1-0002"])
