import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soxr

from runtime.errors import DataError
from runtime.longform.cutting import Content, Cutter, Piece
from runtime.longform.joining import Joiner
from runtime.longform.transcribing import transcribe, transcribe_all
from runtime.longform.transcript import Alternative, Recognition, Word
from runtime.specs import SpecError, Windows
from tests.support import ROOT
from tests.test_runtime.test_longform.support import ToneRecognizer, random_words, speech, tones
from tests.tiny import RATE


@pytest.mark.parametrize("voice_activity", [True, False])
@pytest.mark.parametrize("seconds", [1, 2.7, 20])
def test_no_word_is_lost_doubled_or_moved(seconds, voice_activity):
    words = random_words(300)
    audio, starts = tones(words, pauses={0: 3, 100: 25, 200: 0.7})
    recognizer = ToneRecognizer()
    transcript = transcribe(recognizer, [audio], Windows(seconds=seconds, voice_activity=voice_activity))
    assert transcript.text.split() == [word.text for word in transcript.words] == words
    assert [word.start for word in transcript.words] == pytest.approx(starts, abs=0.1)
    assert max(recognizer.heard) <= seconds and transcript.duration == len(audio) / RATE


@pytest.mark.parametrize("rate", [8000, 22050])
def test_speech_is_cut_in_its_pauses_whatever_the_blocks(rate):
    utterances = speech(9)
    silence = np.float32(np.random.default_rng(0).normal(scale=1e-3, size=30 * 16000))
    audio = soxr.resample(np.concatenate([*utterances[:4], silence, *utterances[4:]]), 16000, rate)
    cutter = Cutter(rate, window=15, whole=15, voice_activity=True)
    pieces = list(cutter([audio]))
    assert [piece[:2] for piece in cutter(np.array_split(audio, 777))] == [piece[:2] for piece in pieces]
    assert np.array_equal(np.concatenate([piece.samples for piece in pieces]), audio)
    assert 28 < sum(piece.end - piece.start for piece in pieces if piece.content is not Content.VOICE) < 32
    assert all(np.abs(piece.samples[-rate // 50 :]).max() < 0.05 * np.abs(audio).max() for piece in pieces)


class Inventor(ToneRecognizer):
    def _recognize(self, samples):
        return Recognition([Alternative("Thanks!", -1.0, {"am": -1.0})], [Word("Thanks!", 0.0, 1.0, 0.4)])


@pytest.mark.parametrize("seconds, scale", [(0, 0), (5, 0), (5, 0.1), (100, 0), (100, 0.1)])
def test_silence_and_steady_noise_have_no_words(seconds, scale):
    audio = np.float32(np.random.default_rng(0).normal(scale=scale, size=seconds * RATE))
    transcript = transcribe(Inventor(), [audio])
    assert (transcript.text, transcript.words, transcript.duration) == ("", [], seconds)


def test_unsure_words_from_other_sound_count_only_without_voice_activity():
    audio, _ = tones(random_words(200))
    assert transcribe(Inventor(), [audio]).text == ""
    assert transcribe(Inventor(), [audio], Windows(voice_activity=False)).text.startswith("Thanks!")


class Looper(ToneRecognizer):
    def _recognize(self, samples):
        if len(samples) <= self.longest * RATE:
            return super()._recognize(samples)
        return Recognition([Alternative(" ".join(["one"] * 400), -1.0, {})], [Word("one", 0.0, 0.1, 1.0)] * 400)


def test_a_loop_is_recognised_again_and_at_worst_cut_short():
    recognizer, words = Looper(), random_words(200)
    audio, _ = tones(words)
    recognizer.longest = 6.5
    assert transcribe(recognizer, [audio], Windows(seconds=10)).text.split() == words
    assert max(recognizer.heard) > 6.5
    recognizer.longest = 0
    assert 0 < len(transcribe(recognizer, [audio], Windows(seconds=10)).words) < len(words)


@pytest.mark.parametrize("limit", [30.0, None])
def test_a_loop_in_a_recording_that_needs_no_cut_is_recognised_again_if_the_model_has_fixed_windows(limit):
    recognizer, words = Looper(), random_words(40)
    recognizer.longest, recognizer.max_seconds = 6.5, limit
    found = transcribe(recognizer, [tones(words)[0]], Windows(seconds=10), timed=False)
    assert (found.text.split() == words) == (limit is not None)


def test_progress_counts_all_the_audio_that_time_was_spent_on():
    recognizer, reports = ToneRecognizer(), []

    def report(recording, seconds):
        reports.append((seconds, sum(recognizer.heard)))

    audio, _ = tones(random_words(1200), pauses=dict.fromkeys(range(0, 1200, 40), 0.4))
    list(transcribe_all(recognizer, [[audio]], Windows(seconds=20), progress=report))
    assert len(reports) > 1 and reports[-1][0] == len(audio) / RATE
    assert all(seconds == pytest.approx(heard, rel=0.25) for seconds, heard in reports)


def test_the_window_follows_the_training_and_respects_the_models_limit(caplog):
    recognizer, (audio, _) = ToneRecognizer(), tones(random_words(40))
    recognizer.trained_seconds = 4.0
    transcribe(recognizer, [audio[: 6 * RATE]])
    transcribe(recognizer, [audio])
    assert recognizer.heard[0] == 6 and max(recognizer.heard[1:]) <= 4 and not caplog.text
    transcribe(recognizer, [audio], windows=None)
    assert "lasts up to 9 s, but this model was trained on up to 4.0 s" in caplog.text
    recognizer.max_seconds = 5.0
    with pytest.raises(SpecError, match="hears 5 s at most"):
        transcribe(recognizer, [audio], Windows(seconds=6))
    with pytest.raises(DataError, match="need windows"):
        transcribe(recognizer, [audio], windows=None)


def test_a_recording_that_fails_midway_spoils_no_other():
    words = random_words(400)
    audio, _ = tones(words)
    recordings = [[audio[:1760]], [audio, np.float32([np.nan])], [], [audio]]
    short, damaged, empty, long = transcribe_all(ToneRecognizer(), recordings, Windows(seconds=9, voice_activity=False))
    assert (short.text, empty.text, long.text.split()) == (words[0], "", words)
    assert isinstance(damaged, DataError) and "NaN" in str(damaged)


def test_the_nbest_list_holds_the_best_combinations():
    rng, joiner, lists = np.random.default_rng(0), Joiner(), []
    for number in range(4):
        scores = sorted(-rng.random(5), reverse=True)
        lists.append([Alternative(f"w{number}{rank}", score, {"am": 2 * score}) for rank, score in enumerate(scores)])
        joiner.add(Piece(number, number + 1, None, Content.VOICE, None), Recognition(lists[-1], []))
    best = sorted(itertools.product(*lists), key=lambda choice: -sum(each.score for each in choice))[:5]
    for found, choice in zip(joiner.transcript().nbest, best, strict=True):
        assert found.text == " ".join(each.text for each in choice)
        assert found.scores["am"] == pytest.approx(2 * sum(each.score for each in choice)) == 2 * found.score


def test_no_audio_is_kept():
    def peak(minutes):
        tracemalloc.start()
        blocks = (np.ones(10 * 16000, np.float32) for _ in range(6 * minutes))
        transcribe(recognizer, blocks, Windows(voice_activity=False))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    recognizer = Inventor()
    recognizer.sample_rate = 16000
    assert peak(30) < 1.2 * peak(6)


def test_neither_torch_nor_numba_is_imported():
    code = (
        "import sys, numpy, runtime.longform.writing, runtime.longform.transcribing as t;"
        "list(t.Cutter(8000, 20, 20, True)([numpy.ones(8000, 'f4')])); print({'torch', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"
