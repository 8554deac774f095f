"""WebDataset and Lhotse Shar."""

import gzip
import io
import json
import tarfile

import pytest

from runtime.errors import DataError
from runtime.formats.audio import read_audio
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    imported,
    save,
    write_tone,
)


@pytest.fixture
def flac(tmp_path_factory):
    path = tmp_path_factory.mktemp("tone") / "a.flac"
    write_tone(path, 0.5)
    return path.read_bytes()


def tar(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


@pytest.mark.parametrize("is_zipped", [False, True])
def test_webdataset(tmp_path, flac, is_zipped):
    data = tar(
        {"s/a.flac": flac, "s/a.txt": "grüß\n".encode(), "s/._a.txt": b"\0", "b.json": b'{"text": "hi", "age": 3}'}
        | {"b.audio.flac": flac}
    )
    source = save(tmp_path / "shard", gzip.compress(data, mtime=0) if is_zipped else data)
    corpus = imported(source)
    assert [(each.tag, each.text, each.attributes) for each in corpus] == [("s/a", "grüß", {}), ("b", "hi", {"age": 3})]
    assert [len(read_audio(each, 8000)) for each in corpus] == [4000, 4000]
    assert corpus[0].audio.startswith(f"{source}#") != is_zipped
    fuzz_corpus(source)


def test_a_tar_in_any_order_and_what_its_samples_lack(tmp_path, flac):
    members = {"a.txt": b"one", "b.flac": flac, "c.txt": b"three", "a.flac": flac, "d.wav": flac, "d.flac": flac}
    utterances, problems = findings_of(save(tmp_path / "a.tar", tar(members)))
    assert [each.text for each in utterances] == ["one"]
    assert_problems(problems, "'b': missing transcript.*unpack it", "'c': missing audio", "several recordings")


def test_a_tar_that_ends_between_two_members_is_cut_short(tmp_path):
    with pytest.raises(DataError, match="cut short"):
        findings_of(save(tmp_path / "a.tar", tar({"a.txt": b"one", "b.txt": b"two"})[:1024]))


def test_shar_takes_each_supervision_from_the_cut_that_holds_it(tmp_path, flac):
    def cut(name, **starts):
        supervisions = [
            {"id": tag, "start": at, "duration": 0.4, "channel": 1, "text": tag} for tag, at in starts.items()
        ]
        recording = {"id": "r", "sources": [{"type": "shar", "channels": [1], "source": ""}]}
        return {"id": name, "start": 0, "duration": 0.5, "supervisions": supervisions, "recording": recording}

    for number, each in enumerate([cut("c.0", one=0, two=0.3), cut("c.1", one=-0.2, two=0.1)]):
        save(tmp_path / f"shar/cuts.00000{number}.jsonl.gz", gzip.compress(json.dumps(each).encode(), mtime=0))
        save(tmp_path / f"shar/recording.00000{number}.tar", tar({f"c.{number}.flac": flac, f"c.{number}.json": b"{}"}))
    corpus = imported(tmp_path / "shar")
    assert [(each.tag, each.start, len(read_audio(each, 8000))) for each in corpus] == [
        ("one", 0, 3200),
        ("two", 0.1, 3200),
    ]
    assert_problems(findings_of(tmp_path / "shar/recording.000000.tar")[1], "no cut holds all of the supervision 'two'")
    fuzz_corpus(tmp_path / "shar", tmp_path / "shar/recording.000001.tar")
    (tmp_path / "shar/recording.000001.tar").unlink()
    assert "no recording.*.tar has its audio" in findings_of(tmp_path / "shar")[1][0]
