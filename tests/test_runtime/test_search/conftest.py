import numpy as np
import pytest
import soundfile

from runtime.formats.corpus import Utterance, write_corpus
from runtime.specs import Vocabulary


@pytest.fixture
def letters(tmp_path):
    (tmp_path / "vocab.txt").write_text("<space>\na\nb\n")
    return Vocabulary(file=tmp_path / "vocab.txt", unit="char")


@pytest.fixture
def corpus(tmp_path):
    """Noise of various lengths, from none to six frames of the tiny models."""
    rng = np.random.default_rng(0)
    soundfile.write(tmp_path / "noise.wav", rng.normal(0, 0.1, 16000) * rng.random(200).repeat(80), 8000)
    utterances = [
        Utterance(tag=f"u{i}", text="ab a", audio=str(tmp_path / "noise.wav"), start=0.25 * i, duration=duration)
        for i, duration in enumerate([0.2, 0.03, 0.24, 0.0, 0.12, 0.16])
    ]
    write_corpus(tmp_path / "corpus.jsonl", utterances)
    return tmp_path / "corpus.jsonl"
