import collections
import shutil

import numpy as np
import pytest
import soundfile

from runtime.corpus.catalog import digits
from runtime.corpus.catalog.download import extract
from runtime.errors import DataError, MeropeError

ARCHIVE = "data/fsdd-1.0.10.tar.gz"


@pytest.fixture(scope="module")
def recordings():
    """Stand-ins whose samples all hold one more than their take."""
    return [
        digits.Recording(word, speaker, take, np.full(40, take + 1, np.int16))
        for word in ("one", "two")
        for speaker in ("a", "b")
        for take in range(50)
    ]


@pytest.mark.parametrize("part, takes", [("train", range(8, 50)), ("dev", range(5, 8)), ("test", range(5))])
def test_each_pass_uses_each_recording_of_its_part_once(recordings, tmp_path, part, takes):
    used = collections.Counter()
    for utterance in digits.digit_strings(recordings, part, 2, tmp_path):
        samples, rate = soundfile.read(utterance.audio, dtype="int16")
        words = len(utterance.text.split())
        assert 1 <= words <= 7
        assert np.count_nonzero(samples) == 40 * words
        assert np.sum(samples == 0) <= 800 * (words - 1)
        assert (rate, utterance.duration) == (8000, len(samples) / 8000)
        used.update((samples[samples > 0] - 1).tolist())
    assert used == dict.fromkeys(takes, 40 * 4 * 2)


def test_more_passes_change_no_string(recordings, tmp_path):
    one, two = (list(digits.digit_strings(recordings, "dev", passes, tmp_path)) for passes in (1, 2))
    assert two[: len(one)] == one
    assert [each.duration for each in two[len(one) :]] != [each.duration for each in one]


def test_the_download_gives_the_fixed_test_set(shared, server, tmp_path, monkeypatch):
    shutil.copy(shared / ARCHIVE, server.folder / "fsdd.tar.gz")
    monkeypatch.setattr(digits, "URL", f"{server.url}/fsdd.tar.gz")
    test_set = list(digits.digit_strings(digits.load_recordings(None, tmp_path), "test", digits.TEST_PASSES, tmp_path))
    assert sum(len(utterance.text.split()) for utterance in test_set) == 1500
    assert (len(test_set), test_set[0].tag, test_set[0].text) == (397, "george-test-00-000", "nine five seven seven")


def test_a_folder_is_verified_by_its_recordings_alone(shared, tmp_path):
    extract(shared / ARCHIVE, tmp_path)
    (tmp_path / "._0_george_0.wav").write_text("what macOS leaves behind")
    assert len(digits.load_recordings(tmp_path, tmp_path)) == 3000

    next(tmp_path.rglob("3_theo_7.wav")).write_bytes(b"changed")
    with pytest.raises(DataError, match="not version 1.0.10"):
        digits.load_recordings(tmp_path, tmp_path)


def test_a_wrong_path_names_the_setting(tmp_path):
    with pytest.raises(MeropeError, match="does not exist.*FSDD_PATH"):
        digits.load_recordings(tmp_path / "absent", tmp_path)
