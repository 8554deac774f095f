import zipfile

import numpy as np
import pytest

from runtime.errors import DataError
from runtime.formats.audio import read_audio
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    sample,
    save,
    utterances_of,
)

LISTING = "[\n{'text': 'one', 'file': 'a.wav', 'duration': 1},\n{'text': 'two', 'file': 'b.wav', 'duration': 2.0},\n]"


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def test_returnn_sample_under_another_name(shared, tmp_path):
    path, expected = sample(shared, "fsdd5.ogg.zip")
    utterances = utterances_of(save(tmp_path / "renamed.zip", path.read_bytes()))
    for utterance, entry in zip(utterances, expected["entries"], strict=True):
        assert [utterance.tag, utterance.text, utterance.speaker] == [
            entry[key] for key in ("seq_name", "text", "speaker_name")
        ]
        samples = read_audio(utterance, 8000)
        assert len(samples) == entry["num_samples"]
        assert np.sqrt(np.mean(samples**2)) == pytest.approx(entry["rms"], abs=1e-4)


def test_an_archive_of_text_only(tmp_path):
    utterances = utterances_of(write_zip(tmp_path / "lm.zip", {"lm.txt": LISTING, "README.txt": ""}))
    assert [(each.tag, each.text, each.audio) for each in utterances] == [
        ("a.wav", "one", None),
        ("b.wav", "two", None),
    ]


def test_a_missing_member_is_named(tmp_path):
    _, problems = findings_of(write_zip(tmp_path / "c.zip", {"c.txt": LISTING, "c/a.wav": ""}))
    assert_problems(problems, "c.txt, line 3: missing audio: .*'c/b.wav'")


@pytest.mark.parametrize(("members", "message"), [({"a.wav": ""}, "no OggZip"), ({"c.txt": "[print(1)]"}, "never run")])
def test_refusals(tmp_path, members, message):
    with pytest.raises(DataError, match=message):
        findings_of(write_zip(tmp_path / "c.zip", members))


def test_damaged_files(tmp_path):
    fuzz_corpus(write_zip(tmp_path / "c.zip", {"c.txt": LISTING, "c/a.wav": "", "c/b.wav": ""}))
