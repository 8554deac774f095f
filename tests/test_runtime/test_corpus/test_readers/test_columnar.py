import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from runtime.corpus import unpacking
from runtime.errors import DataError, MeropeError
from runtime.formats.audio import read_audio
from tests.test_runtime.test_formats.support import fuzz_corpus, imported, save, utterances_of, write_tone


@pytest.fixture
def rows(tmp_path):
    """As in AMI, the times tell where the audio was cut from."""
    rows = []
    for number in 1, 2:
        write_tone(tmp_path / "tone.flac", number / 4)
        audio = {"bytes": (tmp_path / "tone.flac").read_bytes(), "path": f"u{number}.flac"}
        times = {"start": 7.0, "end": 7 + number / 4}
        rows.append({"file": "/gone.flac", "speech": audio, "sentence": f"take {number}", "lang": number - 1, **times})
    (tmp_path / "tone.flac").unlink()
    return rows


def write(path, rows, kind="parquet"):
    features = {"info": {"features": {"lang": {"names": ["en", "de"], "_type": "ClassLabel"}}}}
    table = pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps(features)})
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "parquet":
        pq.write_table(table, path)
    else:
        with getattr(pa.ipc, kind)(str(path), table.schema) as writer:
            writer.write_table(table)
    return path


@pytest.mark.parametrize("kind", ["parquet", "new_stream", "new_file"])
def test_audio_in_a_column_outlives_its_source(tmp_path, rows, kind, monkeypatch):
    monkeypatch.setattr(unpacking, "PACK_BYTES", 1 if kind == "parquet" else 1 << 20)
    source = write(tmp_path / "data", rows, kind)
    corpus = imported(source)
    fuzz_corpus(source)
    source.unlink()
    assert [(each.tag, each.text, each.language) for each in corpus] == [("u1", "take 1", "en"), ("u2", "take 2", "de")]
    assert [len(read_audio(each, 8000)) for each in corpus] == [2000, 4000]
    assert corpus[0].attributes == {"file": "/gone.flac", "start": 7, "end": 7.25}


def test_times_that_do_not_fit_the_audio_must_be_chosen(tmp_path, rows):
    source = write(tmp_path / "a.parquet", [rows[1] | {"start": 0.1, "end": 0.2}])
    with pytest.raises(DataError, match="unknown times: .*'start' and 'end' seem to be times"):
        imported(source)
    [utterance] = imported(source, columns={"start": "start", "end": "end"})
    assert (utterance.start, utterance.duration) == (0.1, 0.1)


def test_audio_as_samples_or_as_a_path(tmp_path):
    samples = {"array": [0.5, -0.25] * 400, "sampling_rate": 8000}
    [utterance] = imported(write(tmp_path / "a.parquet", [{"audio": samples, "text": "hi", "features": [1.0]}]))
    np.testing.assert_array_equal(read_audio(utterance, 8000), samples["array"])
    assert (utterance.tag, utterance.attributes) == ("a/1", {})
    linked = {"bytes": None, "path": write_tone(tmp_path / "b.wav")}
    assert imported(write(tmp_path / "b.parquet", [{"audio": linked, "text": "hi"}]))[0].audio == linked["path"]


def test_the_shards_of_one_set_are_read_and_never_mixed_with_another(tmp_path, rows):
    write(tmp_path / "data/train-00000-of-00002-0123456789abcdef.parquet", rows[:1])
    with pytest.raises(DataError, match="only 1 of 2 shards"):
        utterances_of(tmp_path)
    write(tmp_path / "data/train-00001-of-00002-fedcba9876543210.parquet", rows[1:])
    assert [each.tag for each in utterances_of(tmp_path)] == ["u1", "u2"]
    write(tmp_path / "data/test-00000-of-00001.parquet", rows[1:])
    with pytest.raises(DataError, match=r"several sets: data/test-\*.parquet, data/train-\*.parquet"):
        utterances_of(tmp_path)
    assert [each.tag for each in utterances_of(tmp_path, files="data/test*")] == ["u2"]


def test_without_the_extra_the_message_has_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MeropeError, match='the extra "parquet".*pip install'):
        utterances_of(save(tmp_path / "a", b"PAR1\x15"))
