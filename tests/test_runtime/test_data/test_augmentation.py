"""The shipped transforms of audio, each against the plain definition of what it does."""

import numpy as np
import pytest

from jobs import SimulateRooms
from runtime import specs
from runtime.data.batch import INPUT, TARGET
from runtime.data.datasets import AudioDataset
from runtime.data.transforms.base import Draws, build_transform
from runtime.errors import DataError
from runtime.formats.audio import read_audio, write_audio
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.specs import SpecError
from runtime.tasks import simulate_rooms
from runtime.testing import check_transform
from runtime.text.tokenizer import Tokenizer, load_tokenizer
from tests.tiny import RATE

RNG = np.random.default_rng(0)
RESPONSE = np.concatenate([np.zeros(30), [0.9], 0.2 * RNG.normal(size=900) * np.exp(-np.arange(900) / 200)])


def corpus_of(folder, name, recordings, rate=RATE):
    utterances = []
    for number, samples in enumerate(recordings):
        write_audio(file := folder / f"{name}-{number}.wav", samples, rate)
        utterances.append(Utterance(tag=file.stem, audio=str(file), duration=len(samples) / rate))
    write_corpus(folder / f"{name}.jsonl", utterances)
    return folder / f"{name}.jsonl"


def all_audio_transforms(folder):
    rng = np.random.default_rng(1)
    noises = corpus_of(folder, "noise", [0.1 * rng.normal(size=size) for size in (500, 9000)], rate=11025)
    return [
        specs.JoinUtterances(max_seconds=1.2, max_utterances=3),
        specs.TimeWarp(),
        specs.Reverberate(corpus=corpus_of(folder, "rooms", [RESPONSE])),
        specs.AddNoise(corpus=noises),
        specs.Gain(),
    ]


@pytest.fixture
def speech(tones):
    return AudioDataset(Corpus(tones.train), RATE, load_tokenizer(tones.vocabulary))


def transformed(spec, source, data_pass=0):
    return build_transform(spec, RATE, source.tokenizer)(source, Draws(1, data_pass))


def pairs(spec, source):
    changed = transformed(spec, source)
    return [(source.load(index)[1][INPUT], changed.load(index)[1][INPUT]) for index in range(len(source))]


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


@pytest.mark.parametrize("number", range(5))
def test_each_keeps_the_contract(tones, tmp_path, number):
    spec = all_audio_transforms(tmp_path)[number]
    check_transform(spec)
    check_transform(spec, corpus=tones.train, vocabulary=tones.vocabulary, sample_rate=RATE)


@pytest.mark.parametrize("number", range(1, 5))
@pytest.mark.parametrize("samples", [np.ones(1), np.ones(150), np.zeros(4000)], ids=["sample", "click", "silence"])
def test_tiny_and_silent_utterances_stay_finite(tmp_path, number, samples):
    transform = build_transform(all_audio_transforms(tmp_path)[number], RATE, Tokenizer.from_labels([]))
    for seed in range(5):
        changed = transform.change(samples.astype(np.float32), np.random.default_rng(seed))
        assert changed.shape == samples.shape and np.isfinite(changed).all() and changed.any() == samples.any()


def test_noise_covers_the_whole_utterance_at_an_snr_of_the_range(speech, tmp_path):
    spec = all_audio_transforms(tmp_path)[3].replace(snr=(5, 15), probability=1)
    ratios = [decibels(clean) - decibels(noisy - clean) for clean, noisy in pairs(spec, speech)]
    assert 5 <= min(ratios) < 7 and 13 < max(ratios) <= 15
    for clean, noisy in pairs(spec.replace(snr=(0, 0)), speech):
        assert decibels(noisy - clean) == pytest.approx(decibels(clean), abs=1e-3)
        assert decibels((noisy - clean)[-400:]) == pytest.approx(decibels(clean), abs=2)


def test_gain_is_in_decibels_and_changes_its_share(speech):
    changes = [decibels(b) - decibels(a) for a, b in pairs(specs.Gain(decibels=(6, 6), probability=0.5), speech)]
    assert set(np.round(changes, 3)) == {0, 6}


def test_reverberation_is_the_convolution_with_one_channel_from_the_direct_sound_on(speech, tmp_path):
    rooms = corpus_of(tmp_path, "array", [np.stack([RESPONSE, -RESPONSE], axis=1)])
    for clean, reverberant in pairs(specs.Reverberate(corpus=rooms, probability=1), speech):
        expected = np.convolve(clean, RESPONSE)[30 : 30 + len(clean)]
        expected *= np.linalg.norm(clean) / np.linalg.norm(expected)
        assert reverberant == pytest.approx(expected, abs=2e-3)


def test_reverberation_in_blocks_equals_the_plain_convolution_at_any_length(tmp_path):
    rooms = corpus_of(tmp_path, "room", [RESPONSE])
    reverberate, rng = build_transform(specs.Reverberate(corpus=rooms), RATE, None), np.random.default_rng(0)
    response = read_audio(Corpus(rooms)[0], RATE)
    for length in (1, 2, 7, 29, 31, len(response), *rng.integers(1, 12 * len(response), 30)):
        clean = rng.normal(size=length).astype(np.float32)
        expected = np.convolve(clean, response)[30 : 30 + length]
        expected *= np.linalg.norm(clean) / np.linalg.norm(expected)
        np.testing.assert_allclose(reverberate.change(clean, rng), expected, atol=1e-4)


@pytest.mark.parametrize("shift", [-0.2, 0.2])
def test_warping_moves_the_moment_and_keeps_the_pitch(shift):
    time = np.arange(2 * RATE) / RATE
    voice = np.where(time < 1, np.sin(2 * np.pi * 110 * time), 0.5 * np.sin(2 * np.pi * 230 * time))
    warped = build_transform(specs.TimeWarp(), RATE, None).warp(voice.astype(np.float32), RATE, shift * RATE)
    moment = np.flatnonzero(np.abs(warped) > 0.6)[-1]
    assert moment / RATE == pytest.approx(1 + shift, abs=0.025)
    for side, pitch in ((warped[: moment - 200], 110), (warped[moment + 200 : -200], 230)):
        power = np.abs(np.fft.rfft(side * np.hanning(len(side)), RATE)) ** 2
        assert power[pitch - 4 : pitch + 5].sum() > 0.98 * power.sum()


@pytest.mark.parametrize("unit", ["word", "char"])
def test_joined_utterances_have_the_audio_and_the_labels_of_their_parts(tones, unit):
    tokenizer = load_tokenizer(tones.vocabulary) if unit == "word" else Tokenizer.from_labels("lowmidhg ", "char")
    source = AudioDataset(Corpus(tones.train), RATE, tokenizer)
    audio = {tag: streams[INPUT] for tag, streams in map(source.load, range(len(source)))}
    spec = specs.JoinUtterances(max_seconds=1.3, max_utterances=3, gap_seconds=0.05, probability=0.9)
    joined, groups = transformed(spec, source), []
    for index in range(len(joined)):
        tag, streams = joined.load(index)
        groups.append(tag.split("+"))
        expected = np.concatenate([piece for part in groups[-1] for piece in (np.zeros(400), audio[part])][1:])
        assert np.array_equal(streams[INPUT], expected) and len(expected) == joined.lengths[index] <= 1.3 * RATE
        assert streams[TARGET].tolist() == tokenizer.encode(joined.text(index))
    assert sorted(sum(groups, [])) == sorted(audio) and set(map(len, groups)) == {1, 2, 3}
    assert not np.array_equal(transformed(spec, source, data_pass=1).lengths, joined.lengths)
    assert len(transformed(spec.replace(probability=0), source)) == len(source)


def test_joining_can_keep_to_one_speaker(speech, tmp_path):
    spec = specs.JoinUtterances(max_seconds=9, same_speaker=True, probability=1)
    with pytest.raises(DataError, match="needs a speaker"):
        transformed(spec, speech)
    utterances = [Utterance(tag=f"u{i}", duration=1, speaker=f"s{i % 3}", recording=f"r{i}") for i in range(12)]
    write_corpus(tmp_path / "corpus.jsonl", utterances)
    joined = transformed(spec, AudioDataset(Corpus(tmp_path / "corpus.jsonl"), RATE, speech.tokenizer))
    assert [list(joined.attributes(index)) for index in range(len(joined))] == 6 * [["speaker"]]


def test_simulated_rooms_decay_in_about_their_time(tmp_path):
    pytest.importorskip("pyroomacoustics")
    simulate_rooms.run(3, (0.2, 0.5), RATE, 0, tmp_path / "corpus.jsonl")
    for room in Corpus(tmp_path / "corpus.jsonl"):
        remaining = np.cumsum(read_audio(room, RATE)[::-1].astype(float) ** 2)[::-1]  # Schroeder's integral
        begin, end = (np.argmax(remaining < remaining[0] * 10 ** (-level / 10)) for level in (5, 25))
        assert 0.5 < 3 * (end - begin) / RATE / room.attributes["rt60"] < 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: specs.AddNoise(corpus="c", snr=(20, 10)),
        lambda: specs.Gain(probability=50),
        lambda: specs.JoinUtterances(max_seconds=9, max_utterances=1),
        lambda: SimulateRooms(rt60=(0.01, 0.5)),
    ],
)
def test_wrong_options_are_refused(make):
    with pytest.raises(SpecError):
        make()
