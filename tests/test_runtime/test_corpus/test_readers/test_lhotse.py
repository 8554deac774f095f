import pytest

from runtime.errors import DataError
from runtime.formats.corpus import Utterance
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    save,
    utterances_of,
)

SOURCES = [
    {"type": "file", "channels": [0], "source": "/a.wav"},
    {"type": "file", "channels": [1, 2], "source": "/b.wav"},
]
RECORDING = {"id": "r", "sources": SOURCES, "sampling_rate": 8000, "num_samples": 80000, "duration": 10.0}
SUPERVISIONS = [
    {"id": "s1", "recording_id": "r", "start": 0.5, "duration": 1.0, "channel": 0, "text": "one", "speaker": "x"},
    {"id": "s2", "recording_id": "r", "start": 2.0, "duration": 1.5, "channel": 2, "text": "two"},
]
CUT = {"id": "c", "start": 3, "duration": 5, "channel": 0, "supervisions": SUPERVISIONS, "recording": RECORDING}


def expected(offset):
    return [
        Utterance(tag="s1", text="one", audio="/a.wav", start=offset + 0.5, duration=1, speaker="x", recording="r"),
        Utterance(tag="s2", text="two", audio="/b.wav", start=offset + 2, duration=1.5, channel=1, recording="r"),
    ]


def test_a_pair_of_manifests_is_read_through_either_or_their_folder(tmp_path):
    supervisions = save(tmp_path / "ami_supervisions_dev.jsonl", SUPERVISIONS)
    with pytest.raises(DataError, match="needs a file beside it"):
        utterances_of(supervisions)
    recordings = save(tmp_path / "ami_recordings_dev.jsonl", [RECORDING])
    assert utterances_of(supervisions) == utterances_of(recordings) == utterances_of(tmp_path) == expected(0)
    fuzz_corpus(supervisions)
    fuzz_corpus(supervisions, recordings)


def test_supervisions_count_from_the_start_of_their_cut(tmp_path):
    cuts = save(tmp_path / "cuts.jsonl", [CUT | {"type": "MonoCut"}, CUT | {"supervisions": []}])
    assert utterances_of(cuts) == [*expected(3), Utterance(tag="c", audio="/a.wav", start=3, duration=5, recording="r")]
    fuzz_corpus(cuts)


def test_a_start_that_is_no_number_is_named(tmp_path):
    cuts = [CUT | {"start": "n/a"}, CUT | {"supervisions": [SUPERVISIONS[0] | {"start": None}]}]
    _, problems = findings_of(save(tmp_path / "cuts.jsonl", cuts))
    assert_problems(problems, "line 1: .*number of seconds, not 'n/a'", "line 2: .*number of seconds, not None")


def test_cuts_that_are_no_stretch_of_a_file(tmp_path):
    def with_source(**source):
        return CUT | {"supervisions": [], "recording": RECORDING | {"sources": [SOURCES[0] | source]}}

    cuts = [{"id": "m", "tracks": [], "type": "MixedCut"}, CUT | {"recording": None}]
    cuts += [CUT | {"recording": RECORDING | {"transforms": [{"name": "Speed"}]}}]
    cuts += [with_source(type="url"), with_source(type="command", source="decode x")]
    _, problems = findings_of(save(tmp_path / "cuts.jsonl", cuts))
    assert_problems(problems, "MixedCut", "no recording", "changed by Speed", "type 'url'", "'decode x' is not run")


def test_a_supervision_that_cuts_repeat_is_read_once(tmp_path):
    later = [each | {"start": each["start"] - 1.1} for each in SUPERVISIONS]
    cuts = [CUT, CUT | {"start": 4.1, "supervisions": later}]
    assert utterances_of(save(tmp_path / "cuts.jsonl", cuts)) == expected(3)
    _, problems = findings_of(save(tmp_path / "cuts.jsonl", [CUT, CUT | {"supervisions": later[:1]}]))
    assert_problems(problems, "line 2: duplicate id")


def test_language_gender_and_custom_fields_are_kept(tmp_path):
    supervision = SUPERVISIONS[0] | {"language": "English", "gender": "f", "custom": {"age": 3}}
    [utterance] = utterances_of(save(tmp_path / "cuts.jsonl", [CUT | {"supervisions": [supervision]}]))
    assert (utterance.language, utterance.attributes) == ("English", {"gender": "f", "age": 3})
