"""Mixing, limits, tokenised text, and resuming with all of it."""

import logging
import random
from collections import Counter

import numpy as np
import pytest

from jobs import InitModel, TokenizeText, Train, upstream_jobs
from runtime import specs
from runtime.data.batch import TARGET
from runtime.data.datasets import GeneratedDataset, TextDataset
from runtime.data.mixing import mix
from runtime.errors import DataError
from runtime.formats.corpus import Corpus
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Mix, SpecError, Vocabulary
from runtime.tasks import tokenize_text
from runtime.text.tokenizer import Tokenizer, load_tokenizer
from runtime.text.vocabulary_building import build_vocabulary
from tests.test_runtime.test_data.test_augmentation import all_audio_transforms
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, trainer_for, weights_after
from tests.tiny import MODEL, WORDS, train_config

PARTS = {"large": GeneratedDataset(90, 3, 8000), "small": GeneratedDataset(9, 3, 16000)}
FILES = dict.fromkeys(PARTS, "unread")
LM = specs.NeuralLm(decoder=specs.LstmDecoder(layers=1, dim=4))
LM_TRAINING = specs.Training(epochs=1, batch_labels=20, optimizer=specs.AdamW(), schedule=specs.Constant(rate=0.01))


def tags_of(dataset):
    return [dataset.load(index)[0] for index in range(len(dataset))]


def built(folder, unit):
    spec = Vocabulary(
        file=folder / "vocab", unit=unit, bpe_file=folder / "codes" if unit == "bpe" else None, unknown_label="<unk>"
    )
    build_vocabulary(5 * [" ".join(WORDS)], spec, 20)
    return spec


def test_weights_are_shares_of_the_audio():
    mixture = mix(PARTS, Mix(corpora=FILES, weights={"large": 1, "small": 3}))
    seen = Counter()
    for data in (mixture.for_pass(1, data_pass) for data_pass in range(20)):
        for index, length in enumerate(data.lengths):
            seen[data.attributes(index)["corpus"]] += length
    assert seen["small"] / seen.total() == pytest.approx(0.75, abs=0.005)
    assert seen.total() == pytest.approx(20 * mixture.lengths.sum(), rel=0.005)


def test_a_corpus_that_is_seen_in_part_shows_all_before_it_repeats():
    spec = Mix(corpora=FILES, repeats={"large": 1 / 3, "small": 2})
    passes = [tags_of(mix(PARTS, spec).for_pass(1, data_pass)) for data_pass in range(4)]
    counts = Counter(sum(passes[:3], []))
    assert counts == {f"{name}/{tag}": 1 if name == "large" else 6 for name in PARTS for tag in tags_of(PARTS[name])}
    assert passes[3] != passes[0] != tags_of(mix(PARTS, spec).for_pass(2, 0))
    assert tags_of(mix(dict(reversed(PARTS.items())), spec).for_pass(1, 0)) == passes[0]


@pytest.mark.parametrize(
    "options", [{"weights": {"large": 1}}, {"repeats": {"lrage": 2}}, {"weights": {}, "repeats": {}}, {"corpora": {}}]
)
def test_a_wrong_mix_is_refused(options):
    with pytest.raises(SpecError):
        Mix(**{"corpora": FILES, **options})


def test_limits_hold_for_the_training_data_only(tones, tmp_path, caplog):
    config = train_config(tones, tmp_path)
    limited = config.training.replace(min_seconds=0.44, max_labels=2)  # a word lasts 0.22 s
    with caplog.at_level(logging.INFO, "runtime"):
        data = trainer_for(config.replace(training=limited)).data
    assert tags_of(data["train"]) == [each.tag for each in Corpus(tones.train) if len(each.text.split()) == 2]
    assert len(data["dev"]) == 6 and "min_seconds: " in caplog.text and "max_labels: " in caplog.text
    with pytest.raises(DataError, match=r"leave nothing of the train data \(max_seconds: 24\)"):
        trainer_for(config.replace(training=config.training.replace(max_seconds=0.1)))


def test_resuming_is_exact_with_everything_on(tones, tmp_path):
    transforms = [*all_audio_transforms(tmp_path), specs.SampleSubwords(dropout=0.3)]
    keys = {
        "vocabulary": built(tmp_path, "bpe"),
        "train": Mix(corpora={"a": tones.train, "b": tones.dev}, weights={"a": 1, "b": 1.3}),
        "eval_datasets": {"other": tones.dev},
        "num_epochs": 3,
        "partition_epoch": 2,
        "speed_perturbation": (0.9, 1.1),
    }

    def config(name, transforms, workers=0):
        plain = train_config(tones, tmp_path / name, num_workers=workers, **keys)
        return plain.replace(training=plain.training.replace(transforms=transforms, max_seconds=0.6))

    expected, runs, finished = weights_after(config("whole", transforms, workers=2)), 0, False
    while not finished:
        trainer = trainer_for(config("parts", transforms))
        trainer.stop_requested = True
        runs, finished = runs + 1, trainer.run()
    assert runs > 5
    assert_same(final_weights(config("parts", transforms)), expected)
    with pytest.raises(AssertionError):
        assert_same(weights_after(config("fewer", transforms[:-1])), expected)
    scores = read_learning_rates(tmp_path / "parts/learning_rates")[3].error
    assert scores["other_loss_ctc"] == scores["dev_loss_ctc"]


@pytest.mark.parametrize("unit", ["word", "char", "bpe", "sentencepiece"])
def test_tokenised_text_holds_the_labels_of_each_line(tmp_path, unit):
    lines = ["low mid", "", " high\u00a0 lowx  mi\u0301d <unk> ", "<UNK>", "\t", "mid"]
    (tmp_path / "text").write_text("\n".join(lines))
    tokenizer = load_tokenizer(vocabulary := built(tmp_path, unit))
    tokenize_text.run(tmp_path / "text", vocabulary, tmp_path / "labels")
    expected = {f"line-{number}": tokenizer.encode(line) for number, line in enumerate(lines, 1) if line.strip()}
    for data in (TextDataset(tmp_path / name, tokenizer) for name in ("text", "labels")):
        assert {tag: streams[TARGET].tolist() for tag, streams in map(data.load, range(len(data)))} == expected
        assert data.lengths.tolist() == [len(labels) + 1 for labels in expected.values()]
    with pytest.raises(DataError, match="another vocabulary"):
        TextDataset(tmp_path / "labels", Tokenizer.from_labels(["other"]))


def test_a_vocabulary_beyond_two_bytes_and_a_corpus_as_text(tones):
    data = TextDataset(tones.dev, Tokenizer.from_labels([*map(str, range(70000)), *WORDS]))
    assert [data.text(index) for index in range(len(data))] == [each.text for each in Corpus(tones.dev)]


def test_a_damaged_file_of_labels_is_refused(tones, tmp_path):
    tokenize_text.run(tones.dev, tones.vocabulary, tmp_path / "labels")
    whole, tokenizer, rng = (tmp_path / "labels").read_bytes(), load_tokenizer(tones.vocabulary), random.Random(0)
    for size in range(30, len(whole), 7):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(DataError, match="damaged or cut short"):
            TextDataset(tmp_path / "cut", tokenizer)
    for _ in range(200):
        data = bytearray(whole)
        data[rng.randrange(27, 130)] = rng.choice(b'0159-"[ e.')
        (tmp_path / "changed").write_bytes(data)
        try:
            lengths = TextDataset(tmp_path / "changed", tokenizer).lengths
        except DataError:
            continue
        assert np.array_equal(lengths, TextDataset(tmp_path / "labels", tokenizer).lengths)


def test_a_language_model_trains_on_labels_that_one_job_writes(tones):
    start = InitModel(LM, tones.vocabulary).out_model
    labels = TokenizeText("text", tones.vocabulary)
    for train in ("text", labels.out_labels, Mix(corpora={"a": "text"})):
        job = Train(start, train, "dev", LM_TRAINING)
        assert labels in upstream_jobs(job)
        assert job.config().train in (labels.out_labels, Mix(corpora={"a": labels.out_labels}))


def test_what_does_not_fit_is_refused_in_the_graph(tones):
    lm, ctc = (InitModel(model, tones.vocabulary).out_model for model in (LM, MODEL))
    with pytest.raises(SpecError, match="Gain is for audio"):
        Train(lm, "text", "dev", LM_TRAINING.replace(transforms=[specs.Gain()]))
    training = LM_TRAINING.replace(batch_labels=None, batch_seconds=9)
    with pytest.raises(SpecError, match="SampleSubwords needs a vocabulary"):
        Train(ctc, "train", "dev", training.replace(transforms=[specs.SampleSubwords()]))
    with pytest.raises(SpecError, match="named 'dev'"):
        Train(ctc, "train", "dev", training, {"dev": "other"})
