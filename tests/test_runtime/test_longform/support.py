import numpy as np

from runtime.formats.audio import read_audio
from runtime.formats.corpus import Utterance
from runtime.longform.transcript import Alternative, Recognition, Word
from runtime.longform.voice_activity import runs
from tests.support import ROOT, missing
from tests.tiny import RATE, WORDS

TONE_SECONDS, GAP_SECONDS = 0.16, 0.06


def tones(words, pauses=None, seed=0):
    """The audio of words as `tests.tiny` speaks them, and when each starts. `pauses` are seconds before some."""
    time, parts, starts, length = np.arange(int(TONE_SECONDS * RATE)) / RATE, [], [], 0
    for position, word in enumerate(words):
        pause = np.zeros(int((pauses or {}).get(position, 0) * RATE))
        tone = 0.3 * np.sin(2 * np.pi * 900 * (WORDS.index(word) + 1) * time)
        parts.append(np.concatenate([pause, tone, np.zeros(int(GAP_SECONDS * RATE))]))
        starts.append((length + len(pause)) / RATE)
        length += len(parts[-1])
    return np.float32(np.concatenate(parts) + np.random.default_rng(seed).normal(scale=0.003, size=length)), starts


def random_words(count, seed=0):
    return np.random.default_rng(seed).choice(WORDS, count).tolist()


class ToneRecognizer:
    """Reads tones exactly, but mishears one that the edge of a piece cuts through."""

    sample_rate, max_seconds, trained_seconds = RATE, None, None

    def __init__(self):
        self.heard = []

    def recognize(self, pieces, timed):
        self.heard += [len(samples) / RATE for samples in pieces]
        return [self._recognize(samples) for samples in pieces]

    def _recognize(self, samples):
        words = []
        for first, end in runs(np.abs(samples) > 0.1, bridged=40):
            frequency = np.abs(np.fft.rfft(samples[first:end], RATE)).argmax()
            text = WORDS[round(frequency / 900) - 1] if end - first > 0.9 * TONE_SECONDS * RATE else "cut"
            words.append(Word(text, first / RATE, end / RATE, 1.0))
        return Recognition([Alternative(" ".join(word.text for word in words), -1.0, {"am": -1.0})], words)


def speech(count):
    """Utterances of real speech at 16 kHz."""
    folder = ROOT.parent / "shared/data/librispeech-chapter"
    if not folder.is_dir():
        missing("a chapter of LibriSpeech")
    return [read_audio(Utterance(tag="", audio=str(file)), 16000) for file in sorted(folder.glob("*.flac"))[:count]]
