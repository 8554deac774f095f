import json
import logging

import numpy as np
import pytest
import torch

from runtime.corpus.catalog import grammar
from runtime.corpus.catalog.synthesiser import RATE, Voice, add_noise, speak
from runtime.data.batch import collate
from runtime.errors import DataError
from runtime.formats.audio import read_audio, write_audio
from runtime.formats.corpus import Corpus, Utterance, write_corpus
from runtime.formats.hdf import HdfFile
from runtime.formats.nist import read_ctm, timed_word, write_ctm
from runtime.models.building import build_model
from runtime.specs import Blstm, Hmm, LogMel, OneCycle, Subsampling, Vocabulary, Windows
from runtime.specs.configs.alignment import AlignConfig, CompareWordTimesConfig
from runtime.tasks import run_task
from runtime.text.tokenizer import Tokenizer
from tests import tiny

TINY_HMM = Hmm(encoder=tiny.BLSTM, features=tiny.FEATURES, states_per_label=2, prior_scale=0.3)


def train(data, folder, model_def, **changes):
    config = tiny.train_config(data, folder, model_def=model_def, **changes)
    run_task(config)
    return AlignConfig(
        device="cpu",
        model_def=model_def,
        vocabulary=data.vocabulary,
        load=folder / f"epoch.{config.training.epochs:03d}.pt",
        forward_data=data.dev,
        output_file=folder / "alignment.hdf",
        word_times_file=folder / "word_times.ctm",
        unaligned_file=folder / "unaligned.txt",
    )


def align(config):
    with torch.enable_grad():  # the task switches gradients off for good
        run_task(config)
    with HdfFile(config.output_file) as file:
        names = file.streams["data"].labels
        return {tag: [names[index] for index in arrays["data"]] for tag, arrays in file.items()}


def compare(word_times, reference):
    output = word_times.with_name("errors.json")
    run_task(CompareWordTimesConfig(word_times=word_times, reference=reference, output_file=output))
    return json.loads(output.read_text())


def synthesize(folder, words):
    """A corpus of so few words that it is learnt in seconds, and its true word times."""
    rng, utterances, times = np.random.default_rng(0), [], []
    for number in range(80):
        text, audio = rng.choice(words, 3).tolist(), folder / f"{number}.wav"
        samples, spans = speak([grammar.PRONUNCIATIONS[word] for word in text], Voice.draw(rng), rng)
        samples = add_noise(samples, 20, rng)
        write_audio(audio, 0.5 * samples / np.abs(samples).max(), RATE)
        utterances.append(
            Utterance(tag=str(number), text=" ".join(text), audio=str(audio), duration=len(samples) / RATE)
        )
        times += [timed_word(utterances[-1], word, *span) for word, span in zip(text, spans, strict=True)]
    write_corpus(folder / "corpus.jsonl", utterances)
    write_ctm(folder / "true.ctm", times)
    (folder / "words").write_text("\n".join(words))
    return tiny.Tones(folder / "corpus.jsonl", folder / "corpus.jsonl", Vocabulary(file=folder / "words", unit="word"))


def test_a_trained_hmm_finds_the_synthesisers_word_boundaries(tmp_path):
    data = synthesize(tmp_path, ["buy", "four", "red", "coats"])
    model = Hmm(
        features=LogMel(sample_rate=RATE, bins=32, normalize="overall"),
        encoder=Blstm(layers=1, dim=32, subsampling=Subsampling(strides=(2,), kernel=5)),
        states_per_label=3,
        am_scale=0.5,
        prior_scale=0.3,
    )

    config = train(data, tmp_path, model, dev=None, num_epochs=5, batch_size=5 * RATE, schedule=OneCycle(peak=1e-2))
    align(config)

    errors = compare(tmp_path / "word_times.ctm", tmp_path / "true.ctm")
    assert errors["words"] == 240
    assert errors["mean_error_ms"] < 75 and errors["percent_within_ms"]["100"] > 70, errors

    # The same as one recording, whose transcript has capitals and full stops.
    utterances = list(Corpus(data.dev))[:30]
    write_audio(tmp_path / "all.wav", np.concatenate([read_audio(each, RATE) for each in utterances]), RATE)
    starts = np.cumsum([0, *(each.duration for each in utterances)])
    text = " ".join(f"{each.text.capitalize()}." for each in utterances)
    whole = Utterance(tag="all", text=text, audio=str(tmp_path / "all.wav"), duration=starts[-1])
    write_corpus(tmp_path / "all.jsonl", [whole])
    truth = [(int(word.recording), word.start) for word in read_ctm(tmp_path / "true.ctm")]
    align(config.replace(forward_data=tmp_path / "all.jsonl", windows=Windows()))
    found = read_ctm(config.word_times_file)
    assert [word.word for word in found] == text.split()
    expected = sorted(starts[number] + start for number, start in truth if number < 30)
    assert np.abs(np.subtract([word.start for word in found], expected)).mean() < 0.1


@pytest.mark.parametrize("model_def", [TINY_HMM, tiny.MODEL], ids=["hmm", "ctc"])
def test_frames_and_words_agree_and_what_does_not_fit_is_named(tones, tmp_path, caplog, model_def):
    utterances = list(Corpus(tones.dev))
    too_short = Utterance(tag="short", text="low mid high", audio=utterances[0].audio, duration=0.05)
    write_corpus(tmp_path / "corpus.jsonl", [too_short, *utterances])
    config = train(tones, tmp_path, model_def, num_epochs=1).replace(forward_data=tmp_path / "corpus.jsonl")

    with caplog.at_level(logging.WARNING):
        frames = align(config)

    assert list(frames) == [utterance.tag for utterance in utterances]
    assert (tmp_path / "unaligned.txt").read_text() == "short\n" and "left out: short" in caplog.text
    words = read_ctm(config.word_times_file)
    for utterance in utterances:
        assert len(frames[utterance.tag]) == pytest.approx(utterance.duration / 0.04, abs=1)
        timed = [word for word in words if word.recording == utterance.tag]
        assert [word.word for word in timed] == utterance.text.split()
        for word in timed:
            first, end = round(word.start / 0.04), round((word.start + word.duration) / 0.04 + 0.4)
            assert {name.split(".")[0] for name in frames[utterance.tag][first:end]} == {word.word}
    assert align(config.replace(max_seqs=1)) == frames

    write_corpus(tmp_path / "none.jsonl", [too_short])
    with pytest.raises(DataError, match="No utterance .* has enough frames"):
        align(config.replace(forward_data=tmp_path / "none.jsonl"))


def test_an_hmm_of_characters_has_silence_only_between_words():
    tokenizer = Tokenizer.from_labels("ab ", unit="char")
    model = build_model(TINY_HMM, tokenizer).eval()
    model.hmm_output.bias.data[-1] = 50  # silence wherever it may be
    audio = np.random.default_rng(0).normal(size=4800).astype(np.float32)
    sequences = [{"data": audio, "classes": np.array(tokenizer.encode(text), int)} for text in ("ab a", "")]

    alignment = model.align(collate(["words", "empty"], sequences))

    words, empty = ("".join(".0123"[position + 1] for position in row) for row in alignment.positions.tolist())
    assert words.replace(".", " ").split() in (["0011", "33"], ["001133"])
    assert set(empty) == {"."} and alignment.scores.isfinite().all()


def test_the_prior_follows_the_posteriors_in_training_only():
    model = build_model(TINY_HMM, Tokenizer.from_labels(tiny.WORDS))
    model.hmm_output.bias.data[-1] = 50
    batch = collate(["one"], [{"data": np.ones(4000, np.float32), "classes": np.array([1])}])
    model.eval().losses(batch)
    assert model.prior[-1] == pytest.approx(1 / 7)
    model.train().losses(batch)
    assert model.prior[-1] == pytest.approx(0.95 / 7 + 0.05)


def test_word_times_are_compared_boundary_by_boundary(tmp_path):
    (tmp_path / "true.ctm").write_text("a 1 0.0 1.0 one\na 1 1.0 1.0 two\nb 1 0.0 1.0 three\n")
    (tmp_path / "found.ctm").write_text("a 1 1.05 1.15 two\na 1 0.01 0.99 one\n")
    errors = compare(tmp_path / "found.ctm", tmp_path / "true.ctm")
    assert (errors["words"], errors["words_left_out"], errors["mean_error_ms"]) == (2, 1, 65)
    assert errors["percent_within_ms"] == {"20": 50, "50": 75, "100": 75}

    (tmp_path / "found.ctm").write_text("b 1 0.0 1.0 four\n")
    with pytest.raises(DataError, match="different words for b 1"):
        compare(tmp_path / "found.ctm", tmp_path / "true.ctm")
