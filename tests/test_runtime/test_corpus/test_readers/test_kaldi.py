import numpy as np
import pytest

from runtime.formats.audio import read_audio
from runtime.formats.corpus import Utterance
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    save,
    utterances_of,
    write_tone,
)

FILES = {
    "wav.scp": "r1 audio/my file.wav\nr2\t/data/b.flac\n",
    "segments": "u1 r1 0.5 1.25\nu2 r2 2 -1 1\n",
    "text": "u2 two  words\nu1 one\n\n",
    "utt2spk": "u1 s\n",
}


def data_directory(folder, files):
    for name, content in files.items():
        save(folder / name, content)
    return folder


def test_segments_with_audio_relative_to_the_recipe(tmp_path):
    audio = str(save(tmp_path / "audio/my file.wav", ""))
    folder = data_directory(tmp_path / "data/train", FILES)
    assert (
        utterances_of(folder)
        == utterances_of(folder / "text")
        == [
            Utterance(tag="u1", text="one", audio=audio, start=0.5, duration=0.75, speaker="s", recording="r1"),
            Utterance(tag="u2", text="two words", audio="/data/b.flac", start=2, channel=1, recording="r2"),
        ]
    )


@pytest.mark.parametrize(
    ("command", "channel"),
    [
        ("/tools/sph2pipe -f wav -p -c 2 /data/a.x |", 1),
        ("flac -c -d -s /data/a.x|", None),
        ("sox '/data/a.x' -r 16000 -t wav - |", None),
    ],
)
def test_commands_that_only_decode_need_not_be_run(tmp_path, command, channel):
    [utterance] = utterances_of(data_directory(tmp_path, {"wav.scp": f"u {command}"}))
    assert (utterance.audio, utterance.channel) == ("/data/a.x", channel)


@pytest.mark.parametrize("command", ["sox a.wav -t wav - speed 0.9 |", "cat $(touch x) |", "cat a.wav; touch x |"])
def test_other_commands_are_refused(tmp_path, command):
    _, problems = findings_of(data_directory(tmp_path, {"wav.scp": f"u {command}"}))
    assert_problems(problems, "line 1: pipe command: .*run_commands=True")


def test_audio_in_an_archive(tmp_path):
    wav = write_tone(tmp_path / "a.wav", 0.1)
    data_directory(
        tmp_path, {"wav.ark": b"u " + (tmp_path / "a.wav").read_bytes() + b"v RIFF", "wav.scp": "u wav.ark:2"}
    )
    [utterance] = utterances_of(tmp_path)
    np.testing.assert_array_equal(read_audio(utterance, 8000), read_audio(Utterance(tag="a", audio=wav), 8000))


def test_files_that_do_not_fit_together(tmp_path):
    files = FILES | {"segments": "u1 r9 0 1\nu3 r1 0 1\nu4 r1 0\nu3 r1 1 2\n"}
    assert_problems(
        findings_of(data_directory(tmp_path, files))[1],
        "segments, line 4: duplicate id: 'u3' is also in line 2",
        "segments, line 1: missing audio: .*no recording 'r9'",
        "segments, line 2: missing transcript",
        "segments, line 3: malformed entry",
        "text, line 1: missing audio: .*no line for 'u2'",
    )


@pytest.mark.parametrize("name", ["wav.scp", "segments", "text"])
def test_damaged_files(tmp_path, name):
    fuzz_corpus(data_directory(tmp_path, FILES), tmp_path / name)


def test_languages_and_genders_are_kept(tmp_path):
    for name, line in {"wav.scp": "u a.wav", "utt2spk": "u kim", "utt2lang": "u de", "spk2gender": "kim f"}.items():
        save(tmp_path / name, line)
    [utterance] = utterances_of(tmp_path)
    assert (utterance.language, utterance.attributes) == ("de", {"gender": "f"})
