from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch

from runtime.deploy import SpeechRecognizer
from runtime.errors import DataError
from runtime.formats.corpus import Corpus


@pytest.fixture(scope="module")
def recognizer(job):
    return SpeechRecognizer(job)


def test_files_and_arrays_as_people_have_them_give_the_same_words(recognizer, tones):
    utterance = max(Corpus(tones.dev), key=lambda each: len(each.text))
    samples, rate = soundfile.read(utterance.audio)
    stereo = np.stack([samples, samples], axis=1)
    integers = [(samples * 2**15).astype(np.int16), (samples * 2**31).astype(np.int32)]
    forms = [
        utterance.audio,
        Path(utterance.audio),
        samples,
        samples.tolist(),
        stereo,
        torch.tensor(stereo.T),
        *integers,
    ]
    transcripts = list(recognizer.transcribe_all(forms, rate))
    assert [each.text for each in transcripts] == [utterance.text] * len(forms)
    assert [each.words for each in transcripts] == [[pytest.approx(word) for word in transcripts[0].words]] * len(forms)
    resampled = recognizer.transcribe(soxr.resample(samples, rate, 44100), sample_rate=44100)
    assert (resampled.text, resampled.duration) == (utterance.text, pytest.approx(utterance.duration))


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (np.zeros(80), None, "needs its sample_rate"),
        (np.zeros((80, 80)), 8000, r"shape \[80, 80\]"),
        ([1, 2, 3], 8000, "type int64"),
        (b"RIFF", 8000, "name of a file"),
        (np.full(80, np.nan), 8000, "NaN"),
        ("absent.wav", None, "no such file"),
    ],
)
def test_bad_audio_is_named(recognizer, audio, rate, message):
    with pytest.raises(DataError, match=message):
        recognizer.transcribe(audio, rate)
