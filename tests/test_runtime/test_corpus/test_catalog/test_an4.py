import shutil

import pytest

from runtime.corpus.catalog import an4
from runtime.errors import DataError
from runtime.formats.corpus import Corpus
from runtime.tasks import prepare_an4
from tests.miniatures import write_noise


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The real layout with three utterances, which pass for the real ones."""
    top = tmp_path / "copy/an4-b567d13"
    for name in ("an4_clstk/fash/an251-fash-b", "an4_clstk/ffmm/cen1-ffmm-b", "an4test_clstk/fcaw/an406-fcaw-b"):
        write_noise(top / f"wav/{name}.wav", 0.5)
    (top / "etc").mkdir()
    (top / "etc/an4_train.transcription").write_text("<s> YES </s> (an251-fash-b)\n<s> M A </s> (cen1-ffmm-b)\n")
    (top / "etc/an4_test.transcription").write_text("RUBOUT G (an406-fcaw-b)\n")
    (top / "etc/an4.dic").write_text("A          AH\nA(2)       EY\n")
    monkeypatch.setattr(an4, "CONTENT_SHA256", an4.checksum(top))
    return top


def test_the_download_is_split_by_speaker(copy, server, tmp_path, monkeypatch):
    shutil.make_archive(server.folder / "an4", "gztar", copy.parent)
    monkeypatch.setattr(an4, "URL", f"{server.url}/an4.tar.gz")
    parts = [tmp_path / part / "corpus.jsonl" for part in ("train", "dev", "test")]
    prepare_an4.run(None, *parts, tmp_path / "an4.dic")
    assert [[(each.speaker, each.text, each.duration) for each in Corpus(part)] for part in parts] == [
        [("fash", "yes", 0.5)],
        [("ffmm", "m a", 0.5)],
        [("fcaw", "rubout g", 0.5)],
    ]
    assert (tmp_path / "test/audio/an406-fcaw-b.wav").is_file()
    assert (tmp_path / "an4.dic").read_text() == "a AH\na(2) EY\n"


def test_other_line_ends_pass_but_a_missing_recording_does_not(copy, tmp_path):
    (copy / "etc/an4.dic").write_bytes((copy / "etc/an4.dic").read_bytes().replace(b"\n", b"\r\n"))
    with an4.locate(copy, tmp_path) as named, an4.locate(copy.parent, tmp_path) as found:
        assert named == found == copy
    (copy / "wav/an4_clstk/fash/an251-fash-b.wav").unlink()
    with pytest.raises(DataError, match="no complete copy of AN4.*AN4_PATH"), an4.locate(copy, tmp_path):
        pass
