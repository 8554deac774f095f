import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
import soundfile

from runtime.data.datasets import AudioDataset
from runtime.data.loader import load_batch
from runtime.errors import DataError
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from tests.test_runtime.test_formats.support import fuzz

UTTERANCES = [
    Utterance(
        tag="a/1", text="grüße\n", audio="/data/a.wav", start=1.5, duration=2, channel=0, speaker="s", recording="a"
    ),
    Utterance(tag="b", audio="/data/b.wav", duration=0.25),
    Utterance(tag="c", text="text only", duration=0),
]


@pytest.fixture
def path(tmp_path):
    write_corpus(tmp_path / "corpus.jsonl", iter(UTTERANCES))
    return tmp_path / "corpus.jsonl"


def test_a_corpus_is_a_sequence(path):
    corpus = pickle.loads(pickle.dumps(Corpus(path)))
    assert list(corpus) == [corpus[0], corpus[1], corpus[-1]] == corpus[:] == UTTERANCES
    assert corpus.durations.tolist() == [2, 0.25, 0]
    with pytest.raises(IndexError):
        corpus[3]


def test_an_empty_corpus(tmp_path):
    write_corpus(tmp_path / "corpus.jsonl", [])
    assert len(Corpus(tmp_path / "corpus.jsonl")) == 0


def test_opening_reads_no_utterance(path):
    path.write_bytes(path.read_bytes().replace(b'"tag": "b"', b'"tag": ???'))
    corpus = Corpus(path)
    assert corpus[2] == UTTERANCES[2]
    with pytest.raises(DataError, match="line 3 is damaged"):
        corpus[1]


def test_a_missing_or_outdated_index_is_replaced(path):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([lines[0], *lines[2:], "\n"]))
    assert Corpus(path)[:] == UTTERANCES[1:]
    path.with_suffix(".index.npy").unlink()
    assert Corpus(path).durations.tolist() == [0.25, 0]


def test_audio_is_found_after_the_setup_has_moved(tmp_path):
    files = [tmp_path / "setup/work/audio/inside.wav", tmp_path / "data/outside.wav"]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
    utterances = [Utterance(tag=file.stem, audio=str(file), duration=1) for file in files]
    write_corpus(tmp_path / "setup/work/import/corpus.jsonl", utterances)
    (tmp_path / "deeper").mkdir()
    moved = (tmp_path / "setup").rename(tmp_path / "deeper/moved")
    (tmp_path / "link").symlink_to(moved / "work/import/corpus.jsonl")
    assert [each.audio for each in Corpus(tmp_path / "link")] == [str(moved / "work/audio/inside.wav"), str(files[1])]


def test_refusals(path, tmp_path):
    with pytest.raises(DataError, match="needs a duration"):
        write_corpus(path, [Utterance(tag="a", audio="a.wav")])
    path.write_text("audio,text\n")
    with pytest.raises(DataError, match="not a prepared corpus"):
        Corpus(path)


@pytest.mark.parametrize("duration", ["null", '"2"', "[]", "-1", "NaN", "1e999", "9" * 400], ids=lambda text: text[:5])
def test_an_edited_duration_is_refused(path, duration):
    path.write_text(path.read_text().replace('"duration": 0.25', f'"duration":   {duration}') + "\n")
    with pytest.raises(DataError, match="line 3 is damaged .*duration"):
        Corpus(path)


def test_damaged_files(path):
    path.write_text(path.read_text().replace(str(path.parent.resolve()), "/elsewhere"))
    fuzz(lambda path: Corpus(path)[:], path)


def test_language_and_attributes_reach_the_batch(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(800), 8000)
    plain = Utterance(tag="a", audio=str(tmp_path / "a.wav"), duration=0.1, speaker="anna")
    rich = dataclasses.replace(plain, tag="b", language="de", attributes={"age": 31, "snr": math.nan, "x": ["y"]})
    write_corpus(tmp_path / "plain.jsonl", [plain])
    write_corpus(tmp_path / "rich.jsonl", [plain, rich])
    headers = [json.loads((tmp_path / name).read_text().splitlines()[0]) for name in ("plain.jsonl", "rich.jsonl")]
    assert [header["version"] for header in headers] == [1, 2]
    assert load_batch(AudioDataset(Corpus(tmp_path / "rich.jsonl"), 8000), [0, 1]).attributes == [
        {"speaker": "anna"},
        {"speaker": "anna", "language": "de", "age": 31, "snr": None, "x": ["y"]},
    ]
