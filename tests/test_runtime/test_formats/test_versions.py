"""Each format of ours that is read back, from a later Merope that has changed all but the version's place."""

import pytest
import torch

from runtime.errors import DataError
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus
from runtime.formats.transcripts import read_sentences, read_transcripts
from runtime.scoring.results import read_score
from runtime.scoring.transcripts import read_references
from tests.test_runtime.test_formats.support import findings_of, save

pytestmark = pytest.mark.parametrize(
    ("version", "message"), [(9, "newer Merope: it has format 9, .* up to [12]. Upgrade"), ("1", "version is '1'")]
)


@pytest.mark.parametrize("read", [Corpus, read_sentences, read_transcripts, read_references, findings_of])
def test_a_corpus(tmp_path, version, message, read):
    with pytest.raises(DataError, match=message):
        read(save(tmp_path / "corpus.jsonl", [{"format": "merope-corpus", "version": version}]))


def test_a_score(tmp_path, version, message):
    with pytest.raises(DataError, match=message):
        read_score(save(tmp_path / "score.json", [{"format": "merope-score", "version": version}]))


def test_a_checkpoint(tmp_path, version, message):
    torch.save({"merope_format_version": version}, tmp_path / "epoch.001.pt")
    with pytest.raises(DataError, match=message):
        read_checkpoint(tmp_path / "epoch.001.pt")
