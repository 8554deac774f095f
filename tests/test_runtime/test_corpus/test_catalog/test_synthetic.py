import numpy as np
import pytest

from runtime.corpus.catalog import grammar, synthesiser
from runtime.corpus.catalog.synthetic import draw_text, synthesize_utterance
from runtime.formats.audio import read_audio


def synthesize(folder, index=0, **changes):
    return synthesize_utterance(index, folder, **{"seed": 1, "speakers": 3, "snr": 15, "word_lists": 0} | changes)


def test_the_grammar_uses_exactly_the_words_of_the_lexicon():
    assert {word for line in draw_text(2000, seed=0) for word in line.split()} == set(grammar.PRONUNCIATIONS)


def test_the_seed_decides_everything(tmp_path):
    first, again, other = (synthesize(tmp_path / name, seed=seed)[0] for name, seed in [("a", 1), ("b", 1), ("c", 2)])
    assert np.array_equal(read_audio(first, 8000), read_audio(again, 8000))
    assert first.speaker != other.speaker
    assert list(draw_text(5, seed=1)) == list(draw_text(5, seed=1)) != list(draw_text(5, seed=2))


def test_word_times_cover_the_sound(tmp_path):
    for index in range(20):
        utterance, words = synthesize(tmp_path, index, snr=100, word_lists=0.5)
        energy = read_audio(utterance, 8000) ** 2
        inside = sum(energy[round(w.start * 8000) : round((w.start + w.duration + 0.02) * 8000)].sum() for w in words)
        assert [word.word for word in words] == utterance.text.split()
        assert words[-1].start + words[-1].duration < utterance.duration == len(energy) / 8000
        assert inside > 0.97 * energy.sum()
        assert energy.max() < 1


def test_word_lists_ignore_the_grammar(tmp_path):
    first_words = {synthesize(tmp_path, index, word_lists=1)[0].text.split()[0] for index in range(10)}
    assert first_words - {"we", "you", "they"}


def test_a_vowel_peaks_at_its_first_formant():
    voice = synthesiser.Voice(pitch=90, formant_scale=1, tempo=0.2)
    for vowel, formant in {"iy": 270, "eh": 530, "aa": 730}.items():
        samples, _ = synthesiser.speak([vowel], voice, np.random.default_rng(0))
        assert np.abs(np.fft.rfft(samples, 8000)).argmax() == pytest.approx(formant, abs=70)


def test_noise_has_the_ratio_asked_for():
    rng = np.random.default_rng(0)
    clean = rng.standard_normal(8000)
    assert (synthesiser.add_noise(clean, 20, rng) - clean).std() == pytest.approx(0.1 * clean.std())
