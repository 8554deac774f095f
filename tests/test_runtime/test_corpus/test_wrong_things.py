"""What would be trained on in silence, and what must not be taken for it."""

import json
import logging

import pytest

from runtime.corpus import checks
from runtime.errors import DataError
from runtime.specs import Vocabulary
from tests.test_runtime.test_formats.support import fuzz_corpus, imported, save, write_tone


@pytest.fixture
def manifest(tmp_path):
    """Of records about one file of three seconds."""
    write_tone(tmp_path / "a.wav", 3)
    return lambda *records: save(tmp_path / "m.jsonl", [{"audio": "a.wav", "text": "hi"} | each for each in records])


@pytest.mark.parametrize(
    ("times", "start", "end"),
    [
        ({"segment_start": 0.5, "segment_end": 1.5}, "segment_start", "segment_end"),
        ({"tmin": "0.5", "tmax": "1.5"}, "tmin", "tmax"),
        ({"onset": 0.5, "offset": 1.5}, "onset", "offset"),
        ({"from": "0:00.5", "to": "0:01.5"}, "from", "to"),
        ({"segBeginMs": 500, "segEndMs": 1500}, "segBeginMs", "segEndMs"),
        ({"start_sample": 4000, "end_sample": 12000}, "start_sample", "end_sample"),
        ({"begin_time": 0.5, "end_time": 1.5}, "begin_time", "end_time"),
        ({"start": 0.5, "finish": 1.5}, "start", "finish"),
        ({"timestamp": [0.5, 1.5]}, "timestamp.start", "timestamp.end"),
        ({"segment": {"start": 0.5, "end": 1.5}}, "segment.start", "segment.end"),
    ],
)
def test_times_that_are_not_understood_are_refused_until_chosen(manifest, times, start, end):
    with pytest.raises(DataError, match=r"columns=\{"):
        imported(manifest(times))
    [utterance] = imported(manifest(times), columns={"start": start, "end": end})
    assert (utterance.start, utterance.duration) == (0.5, 1)


def test_times_within_the_audio_are_understood(manifest):
    source = manifest({"audio": {"path": "a.wav", "start": 0.5, "end": 1.5}, "span": [1, 2], "x": {"onset": 1}})
    assert [(each.start, each.duration) for each in imported(source)] == [(0.5, 1)]
    fuzz_corpus(source)


def test_times_in_any_language_show_where_a_file_repeats(manifest):
    source = manifest({"id": 1, "Anfang": 0.5, "Schluss": 1}, {"id": 2, "text": "ho", "Anfang": 2, "Schluss": 3})
    with pytest.raises(DataError, match="line 2: .*'Anfang' and 'Schluss' may be times"):
        imported(source)
    assert len(imported(source, columns={"start": None})) == 2


@pytest.mark.parametrize(
    "harmless",
    [
        {"source_start": 60, "source_end": 63},
        {"begin_time": 60_000, "source_end_time": 63_000},
        {"friend": 2, "stop_words": 1, "timestamp": 1700000000, "start_date": "2020-01-01", "length": 2},
        {"meta": {"votes": [1, 2]}, "score": 0.5, "ok": False},
    ],
)
def test_other_columns_become_attributes(manifest, harmless):
    [utterance] = imported(manifest(harmless | {"lang": "en", "empty": ""}))
    assert (utterance.start, utterance.duration, utterance.language, utterance.attributes) == (0, 3, "en", harmless)


@pytest.mark.parametrize(
    "text",
    ["txt/a.txt", "A.LAB", "C:\\my texts\\a.txt", "a.wav", "0 24000 hi", "0.20 2.80 hi", "3050 5723 hi 5723 9000 ho"]
    + ["utt_7 hi", "1 00:00:01,000 --> 00:00:02,000 hi"],
)
def test_a_transcript_that_is_not_the_words(manifest, text):
    with pytest.raises(DataError, match="transcript is not the words"):
        imported(manifest({"id": "utt_7", "text": text}))


def test_words_that_only_resemble_those(manifest):
    texts = ["open notes.txt", "1914 1918 were hard", "0 4000", "5 10000 euros", "7.5 8.5 percent", "5 apples"]
    assert len(imported(manifest(*({"id": number, "text": text} for number, text in enumerate(texts))))) == 6


@pytest.mark.parametrize(("start", "duration"), [(0, 3.4), (1, 2.2)])
def test_durations_that_another_tool_measured_are_shortened(manifest, start, duration):
    assert imported(manifest({"offset": start, "duration": duration}))[0].duration == 3 - start


def test_what_training_could_not_read_is_not_passed(manifest, tmp_path, monkeypatch):
    write_tone(tmp_path / "b.flac", 3)
    data = bytearray((tmp_path / "b.flac").read_bytes())
    data[len(data) // 3] ^= 0xFF
    save(tmp_path / "b.flac", bytes(data))
    with pytest.raises(DataError, match="unreadable audio"):
        imported(manifest({"audio": "b.flac"}))
    monkeypatch.setattr(checks, "MAX_UTTERANCE_SAMPLES", 20000)
    with pytest.raises(DataError, match="too long"):
        imported(manifest({}))


def test_guesses_and_the_share_of_unknown_labels_are_logged(manifest, tmp_path, caplog):
    caplog.set_level(logging.INFO, "runtime")
    vocabulary = Vocabulary(file=save(tmp_path / "vocab", "<unk>\nh"), unit="char", unknown_label="<unk>")
    corpus = imported(manifest({}), vocabulary=vocabulary)
    for line in (
        "is: JSON manifest",
        "audio is 'audio', text is 'text'",
        f"start from {tmp_path}",
        "50.00% of the labels",
    ):
        assert line in caplog.text
    assert json.loads((corpus.path.parent / "statistics.json").read_text())["unknown_label_share"] == 0.5


def test_a_named_format_is_not_second_guessed(manifest, tmp_path):
    manifest({})
    save(tmp_path / "a.txt", "from the folder")
    assert [imported(tmp_path, format=named)[0].text for named in (None, "folder")] == ["hi", "from the folder"]
    with pytest.raises(DataError, match="no wav.scp"):
        imported(tmp_path, format="kaldi")
