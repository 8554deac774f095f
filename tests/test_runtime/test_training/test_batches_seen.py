"""What a loss can learn from its batch."""

import dataclasses

import pytest
import torch

from runtime.data.datasets import GeneratedDataset
from runtime.data.loader import load_batch
from runtime.formats.corpus import Corpus, write_corpus
from runtime.models import Loss
from runtime.specs import Ref
from runtime.specs.configs.training import InitializeConfig
from runtime.tasks import run_task
from tests.tiny import RATE, train_config

SEEN = []
RECORDER = Ref(f"{__name__}:Recorder", version=1)


class Recorder(torch.nn.Linear):
    sample_rate = RATE

    def __init__(self, num_classes):
        super().__init__(1, 1)

    def losses(self, batch):
        SEEN.append((self.training, batch))
        return {"size": Loss(self.weight.square().sum() + self.bias.square().sum(), 1)}


@pytest.fixture(autouse=True)
def nothing_seen():
    SEEN.clear()


def test_batches_tell_their_speakers_their_epoch_and_their_step(tones, tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    write_corpus(corpus, (dataclasses.replace(each, speaker=each.tag.upper()) for each in Corpus(tones.train)))
    data = {"train": corpus, "speed_perturbation": (0.9, 1.1), "min_seq_length": 2000, "num_workers": 1}
    run_task(train_config(tones, tmp_path, model_def=RECORDER, **data))
    trained = [batch for training, batch in SEEN if training][1:]  # the first is the trial of the largest batch
    assert [batch.step for batch in trained] == list(range(len(trained)))
    assert all(batch.attributes == [{"speaker": tag.upper()} for tag in batch.tags] for batch in trained)
    last_steps = {batch.epoch: batch.step for batch in trained}
    assert list(last_steps) == [1, 2]
    assert {(batch.epoch, batch.step) for training, batch in SEEN if not training} == set(last_steps.items())


def test_the_trial_of_a_new_model_has_speakers_and_a_position(tones, tmp_path):
    run_task(InitializeConfig(device="cpu", model_def=RECORDER, vocabulary=tones.vocabulary, model=tmp_path / "new"))
    [(_, batch)] = SEEN
    assert (batch.epoch, batch.step, len({each["speaker"] for each in batch.attributes})) == (1, 0, 2)


def test_a_part_of_a_batch_keeps_what_is_known_of_it():
    batch = load_batch(GeneratedDataset(3, 2, RATE), [0, 1, 2])
    assert (batch.epoch, batch.step) == (None, None)
    part = dataclasses.replace(batch, epoch=2, step=7).part(1, 3).to(torch.device("cpu"))
    assert (part.attributes, part.epoch, part.step) == (batch.attributes[1:], 2, 7)
