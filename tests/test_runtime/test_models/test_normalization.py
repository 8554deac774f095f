"""Features that are normalised by the statistics of a corpus or of a speaker."""

import dataclasses

import pytest
import torch

from runtime import specs
from runtime.data.datasets import AudioDataset
from runtime.data.loader import load_batch
from runtime.data.speakers import speakers_of, statistics_in
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.search_output import read_nbest
from runtime.models.features import LogMel, log_mel
from runtime.specs.configs.recognition import SearchConfig
from runtime.tasks import search
from tests.test_runtime.test_training.test_trainer import weights_after
from tests.tiny import FEATURES, MODEL, RATE, train_config

GREEDY = specs.Greedy()


def with_speakers(corpus, file, names):
    utterances = [dataclasses.replace(x, speaker=names[i % len(names)]) for i, x in enumerate(Corpus(corpus))]
    write_corpus(file, utterances)
    return file


def frames_of(features, dataset, indices):
    with speakers_of(batch := load_batch(dataset, indices)):
        values, lengths = features(batch.audio, batch.audio_lengths)
    return [row[:length] for row, length in zip(values, lengths, strict=True)]


def assert_standard(rows):
    frames = torch.cat(rows)
    assert frames.mean(0).abs().max() < 1e-4 and (frames.var(0, correction=0) - 1).abs().max() < 0.01


def test_the_first_training_takes_the_statistics_of_its_corpus_and_later_ones_keep_them(tones, tmp_path):
    model = MODEL.replace(features=FEATURES.replace(normalize="corpus"))
    first = weights_after(train_config(tones, tmp_path / "first", model_def=model, num_epochs=1))
    features = LogMel(model.features)
    features.load_state_dict({name: first[f"features.{name}"] for name in features.state_dict()})
    assert_standard(frames_of(features, AudioDataset(Corpus(tones.train), RATE), range(24)))

    start = {"import_model_train_epoch1": tmp_path / "first/epoch.001.pt", "train": tones.dev}
    second = weights_after(train_config(tones, tmp_path / "second", model_def=model, num_epochs=1, **start))
    assert torch.equal(first["features.mean"], second["features.mean"])


def test_each_speaker_is_standard_and_an_utterance_without_one_stands_alone(tones, tmp_path):
    features = LogMel(FEATURES.replace(normalize="speaker"))
    plain = AudioDataset(Corpus(with_speakers(tones.train, tmp_path / "train.jsonl", ["a", "b", None])), RATE)
    dataset = features.with_statistics(plain)
    rows = frames_of(features, dataset, range(24))
    assert_standard(rows[0::3])
    assert_standard(rows[1::3])
    per_bin = frames_of(LogMel(FEATURES.replace(normalize="per_bin")), plain, range(24))
    assert not torch.allclose(rows[0], per_bin[0], atol=0.1)
    torch.testing.assert_close(rows[2::3], per_bin[2::3])
    torch.testing.assert_close(frames_of(features, plain, range(24)), per_bin)
    torch.testing.assert_close(frames_of(features, dataset, [4])[0], rows[4], atol=1e-4, rtol=1e-4)


def test_unseen_speakers_are_recognised_with_their_own_statistics_in_any_batch_shard_or_window(tones, tmp_path, caplog):
    model = MODEL.replace(features=FEATURES.replace(normalize="speaker"), consistency=0.2)
    train = with_speakers(tones.train, tmp_path / "train.jsonl", ["a", "b"])
    config = train_config(tones, tmp_path, model_def=model, train=train, num_epochs=1)
    transforms = [specs.JoinUtterances(max_seconds=2)]
    weights_after(config.replace(training=config.training.replace(transforms=transforms)))
    assert "features.mean" not in read_checkpoint(tmp_path / "epoch.001.pt")["model"]

    def scores(corpus, settings=GREEDY, **options):
        files = {"output_best": tmp_path / "best.py.gz", "output_nbest": tmp_path / "nbest.py.gz"}
        about = {"model_def": model, "vocabulary": tones.vocabulary, "load": tmp_path / "epoch.001.pt"}
        with torch.no_grad():
            search.run(SearchConfig(device="cpu", corpus=corpus, search=settings, **about, **files, **options))
        return [found[0][0] for found in read_nbest(files["output_nbest"]).values()]

    unseen = with_speakers(tones.dev, tmp_path / "dev.jsonl", ["c", "d"])
    assert scores(unseen) == pytest.approx(scores(unseen, max_seqs=1), abs=1e-4)
    assert scores(unseen) != pytest.approx(scores(tones.dev), abs=1e-2)
    in_windows = specs.Greedy(windows=specs.Windows(voice_activity=False))
    assert scores(unseen) == pytest.approx(scores(unseen, in_windows), abs=1e-4)
    for settings, folder in ((GREEDY, "whole"), (in_windows, "windows")):
        shards = {"shards": 3, "shard_folder": tmp_path / folder}
        scores(unseen, settings, shard=2, **shards)
        assert scores(unseen, settings, **shards) == pytest.approx(scores(unseen), abs=1e-4)
    assert "without a corpus" not in caplog.text


def test_without_a_corpus_it_says_once_that_no_speaker_is_known(caplog):
    features = LogMel(FEATURES.replace(normalize="speaker"))
    for _ in range(2):
        features(torch.randn(1, 800), torch.tensor([800]))
    assert caplog.text.count("no speaker is known") == 1


def test_of_a_long_recording_only_the_beginning_is_measured(tones, tmp_path, monkeypatch):
    monkeypatch.setattr(log_mel, "_SECONDS_OF_SPEAKER", 0.1)
    whole = dataclasses.replace(Corpus(tones.train)[0], speaker="a")
    found = []
    for utterance in (whole, dataclasses.replace(whole, duration=0.1)):
        write_corpus(file := tmp_path / f"{utterance.duration}.jsonl", [utterance])
        dataset = LogMel(FEATURES.replace(normalize="speaker")).with_statistics(AudioDataset(Corpus(file), RATE))
        found.append(statistics_in(dataset.attributes(0)))
    assert found[0] is not None and found[0] == found[1]
