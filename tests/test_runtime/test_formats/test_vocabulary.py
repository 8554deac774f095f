import gzip
import json
import os
import pickle

import pytest

from runtime.errors import DataError
from runtime.formats.vocabulary import read_merges, read_vocabulary, write_merges, write_vocabulary
from tests.test_runtime.test_formats.support import fuzz, sample

INDICES = {"{noise}": 0, "é": 1, " ": 2, "'": 3}


def test_returnn_sample(shared):
    path, expected = sample(shared, "vocab.txt")
    assert read_vocabulary(path) == expected["label_to_id"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("dict.gz", gzip.compress(repr(INDICES).encode())),
        ("vocab.json", json.dumps(INDICES).encode()),
        ("vocab.pkl", pickle.dumps(INDICES)),
        ("lines", "\r\n".join(INDICES).encode("utf-8-sig") + b"\r\n   \r\n\r\n"),
        ("commented", f"# by hand\n\n{INDICES}".encode()),
    ],
    ids=["dict", "json", "pickle", "lines", "commented"],
)
def test_every_form(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_vocabulary(tmp_path / name) == INDICES


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "vocab.pkl").write_bytes(pickle.dumps({"a": MakesFolder()}))
    with pytest.raises(DataError, match="never run"):
        read_vocabulary(tmp_path / "vocab.pkl")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'a': 0, 'b': 2}", "no label has 1"),
        ("a\nb\na\n", "line 3: 'a' is also in line 1"),
        ("a\n\nb", "line 2 is empty"),
        ("<blk> 0\na 1", "line 1: '<blk> 0' is more than one label"),
        ("<unk>\t0\n▁a\t-1.5", "line 1: .* is more than one label"),
        ('```json\n{\n "a": 0\n}\n```', "line 3: .* is more than one label"),
        ("{'a': 0, 'b': 1.0}", "index of 'b' is not a whole number"),
        ("", "is no vocabulary"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "vocab").write_text(text)
    with pytest.raises(DataError, match=message):
        read_vocabulary(tmp_path / "vocab")


def test_an_empty_file_is_no_list_of_merges(tmp_path):
    write_merges(tmp_path / "codes", [])
    assert read_merges(tmp_path / "codes") == ([], False)
    (tmp_path / "codes").write_text("\n")
    with pytest.raises(DataError, match="is empty"):
        read_merges(tmp_path / "codes")


def test_round_trips_and_damaged_files(tmp_path):
    write_vocabulary(tmp_path / "vocab", list(INDICES))
    assert read_vocabulary(tmp_path / "vocab") == INDICES
    fuzz(read_vocabulary, tmp_path / "vocab")
    write_merges(tmp_path / "codes", [("a", "b"), ("#", "ab</w>")])
    assert read_merges(tmp_path / "codes") == ([("a", "b"), ("#", "ab</w>")], False)
    fuzz(read_merges, tmp_path / "codes")


def test_damaged_pickles(tmp_path):
    (tmp_path / "vocab.pkl").write_bytes(pickle.dumps(INDICES, protocol=2))
    fuzz(read_vocabulary, tmp_path / "vocab.pkl")
    (tmp_path / "vocab.pkl").write_bytes(b"}r\xff\xff\xff\x7f.")  # asks for a memo of two billion places
    with pytest.raises(DataError, match="more than labels and indices"):
        read_vocabulary(tmp_path / "vocab.pkl")
