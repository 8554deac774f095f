import os

import pytest

from runtime.corpus.catalog.timit import list_parts
from runtime.errors import MeropeError
from tests.miniatures import TIMIT_PHONES, write_timit


@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_the_usual_split_without_the_shared_sentences(tmp_path, spell):
    parts = list_parts(write_timit(tmp_path, spell))
    speakers = {part: {record["speaker"] for record in records} for part, records in parts.items()}
    assert speakers == {"train": {"fcjf0", "marc0"}, "dev": {"faks0"}, "test": {"felc0"}}
    assert [record["id"] for record in parts["test"]] == ["felc0_si648", "felc0_sx127", "felc0_sx217", "felc0_sx37"]
    assert all(os.path.isfile(record["audio"]) for record in parts["train"])
    assert {phone for record in parts["train"] for phone in record["text"].split()} == set(TIMIT_PHONES.split())


def test_errors_say_what_to_do(tmp_path):
    with pytest.raises(MeropeError, match="LDC93S1.*SIS_TIMIT_PATH"):
        list_parts(None)
    with pytest.raises(MeropeError, match="no utterance of TIMIT's train set"):
        list_parts(tmp_path)
    (write_timit(tmp_path) / "TIMIT/TRAIN/DR1/FCJF0/SX37.PHN").write_text("0 900 h#\n900 18")
    with pytest.raises(MeropeError, match="SX37.PHN, line 2"):
        list_parts(tmp_path)
