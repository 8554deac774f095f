import pytest

from runtime.errors import DataError
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    save,
    utterances_of,
)


def folder_with(folder, files):
    for name, content in files.items():
        save(folder / name, content)
    return folder


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"x/a.wav": "", "x/a.txt": "one\ntwo", "y/a.WAV": "", "y/a.lab": "3"}, {"x/a": "one two", "y/a": "3"}),
        (
            {"wav/p/a.wav": "", "wav/q/a.wav": "", "txt/p/a.txt": "1", "txt/q/a.txt": "2"},
            {"wav/p/a": "1", "wav/q/a": "2"},
        ),
        ({"1/2/1-2-0.flac": "", "1/2/1-2.trans.txt": "1-2-0 A B\n", "SPEAKERS.TXT": "1 | F"}, {"1-2-0": "A B"}),
        ({"a.mp3": "", "b.mp3": "", "transcripts.txt": "b.mp3\ttwo\na one"}, {"a": "one", "b": "two"}),
        ({"a.wav": "", "a.wav.txt": "one", "._a.wav": "", "README.txt": "hello"}, {"a": "one"}),
        ({"e\u0301.wav": "", "é.txt": "é".encode("cp1252")}, {"é": "é"}),
        ({"a.wav": "", "metadata.csv": "file_name,transcription\na.wav,one", "ages.csv": "id,age"}, {"a": "one"}),
        ({"a.wav": ""}, {"a": ""}),
    ],
    ids=["beside", "parallel", "LibriSpeech", "list", "clutter", "accents", "manifest", "untranscribed"],
)
def test_layouts(tmp_path, files, expected):
    (tmp_path / "circle").symlink_to(tmp_path)
    assert {utterance.tag: utterance.text for utterance in utterances_of(folder_with(tmp_path, files))} == expected


def test_nothing_is_left_out_silently(tmp_path):
    files = {"a.wav": "", "a.flac": "", "a.txt": "1", "b.wav": "", "c.txt": "3", "list.txt": "a again\nd 4"}
    assert_problems(
        findings_of(folder_with(tmp_path, files))[1],
        "c.txt: missing audio",
        "list.txt, line 1: duplicate id: 'a' also has a transcript in .*a.txt",
        "list.txt, line 2: missing audio: no audio file is named 'd'",
        "a.wav: duplicate id",
        "b.wav: missing transcript",
    )


def test_folders_that_are_no_one_corpus(tmp_path):
    with pytest.raises(DataError, match="holds no audio files"):
        findings_of(tmp_path)
    with pytest.raises(DataError, match="several manifests: dev.tsv, train.tsv"):
        findings_of(folder_with(tmp_path, dict.fromkeys(["train.tsv", "dev.tsv"], "path\tsentence\n")))


def test_recordings_from_browsers_count_and_the_videos_behind_audio_files_do_not(tmp_path):
    for name in "a.wav", "video/a.mp4", "b.webm", "intro.mp4":
        save(tmp_path / name, "")
    save(tmp_path / "text", "a one\nb two")
    assert [each.audio for each in utterances_of(tmp_path)] == [f"{tmp_path}/a.wav", f"{tmp_path}/b.webm"]
