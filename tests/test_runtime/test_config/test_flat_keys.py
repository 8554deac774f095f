"""A config's `training`, and the flat keys that change it or stand for it."""

import pytest

from runtime.returnn.loading import load_config
from runtime.specs import AdamW, Blstm, Constant, Ctc, LogMel, OneCycle, Ref, Sgd, SpecError, Training
from runtime.training.plan import batch_budget

MODEL = """
from runtime.specs import *
model_def = Ctc(encoder=Blstm(layers=1, dim=4))
train, dev, model = "train.jsonl", "dev.jsonl", "net/epoch"
"""
TRAINING = Training(
    epochs=2, batch_seconds=9, optimizer=AdamW(), schedule=OneCycle(peak=1), max_seqs=4, freeze=["a.*"], seed=7
)
WHOLE = f"training = {TRAINING!r}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        (tmp_path / "config.py").write_text(MODEL + text)
        return load_config([tmp_path / "config.py"], overrides)

    return load


@pytest.mark.parametrize(
    ("overrides", "changes"),
    [
        ({}, {}),
        ({"num_epochs": "3"}, {"epochs": 3}),
        ({"batch_size": "100"}, {"batch_labels": 100, "batch_seconds": None}),
        ({"max_seqs": "None", "gradient_clip_global_norm": "0"}, {"max_seqs": None, "gradient_clip_global_norm": None}),
        ({"optimizer": "sgd", "torch_amp": "bfloat16"}, {"optimizer": Sgd(), "precision": "bfloat16"}),
        ({"train": "{'class': 'HDFDataset', 'files': ['a']}"}, {}),
        ({"preload_from_files": "{'x': {'filename': 'x', 'init_for_train': 'always'}}"}, {"freeze": ["a.*", "*"]}),
    ],
)
def test_flat_keys_change_only_their_part_of_a_training(load, overrides, changes):
    assert load(WHOLE, **overrides).training == TRAINING.replace(**changes)


def test_a_dynamic_rate_keeps_the_schedule_and_a_learning_rate_is_refused(load):
    assert load(WHOLE + "def dynamic_learning_rate(learning_rate): return learning_rate").training == TRAINING
    with pytest.raises(SpecError, match="learning_rate would have no effect"):
        load(WHOLE, learning_rate="0.1")


def test_a_flat_key_that_the_file_reads_is_a_variable(load):
    text = WHOLE + "num_epochs = 2\ntraining = training.replace(epochs=10 * num_epochs)"
    assert load(text, num_epochs="3").training.epochs == 30


@pytest.mark.parametrize(
    "variable", ["training = True\nprint(training)", WHOLE + "print(training)", "def training(): ..."]
)
def test_among_flat_keys_training_can_be_a_variable(load, variable):
    config = load(f"num_epochs, batch_size, optimizer, learning_rate = 1, 5, 'sgd', 1\n{variable}")
    flat = Training(
        epochs=1, batch_labels=5, optimizer=Sgd(), schedule=Constant(rate=1), gradient_clip_global_norm=None
    )
    assert config.training == flat


def test_the_config_serves_related_tasks(load):
    assert load(WHOLE, task="initialize_model").random_seed == 7
    assert load(WHOLE, task="eval", num_epochs="3", max_seqs="9").max_seqs == 9


def test_tuning_takes_flat_names_and_paths_into_the_training(load):
    setting = {"num_epochs": 5, "schedule.peak": 0.5, "training.accumulation": 2, "batch_size": 100}
    space = ", ".join(f"{name!r}: OneOf(values=[{value}, 1])" for name, value in setting.items())
    config = load(f"{WHOLE}hyper_params = {{{space}}}", task="hyper_param_tuning", num_trials="1")
    changes = {"epochs": 5, "schedule": OneCycle(peak=0.5), "accumulation": 2, "batch_labels": 100}
    assert config.trial(setting).training == TRAINING.replace(**changes, batch_seconds=None)


def test_seconds_are_rounded_as_the_jobs_of_the_first_release_did():
    training = TRAINING.replace(batch_seconds=0.10005)
    assert batch_budget(training, Ctc(encoder=Blstm(layers=1, dim=4), features=LogMel(sample_rate=8000)), 8000) == 801
    assert int(batch_budget(training, Ref("a:B", version=1), 8000)) == 800


def test_the_flat_key_drops_a_fraction_of_a_sample(load):
    config = load("num_epochs, batch_seconds, optimizer, learning_rate = 1, 0.10005, 'sgd', 1")
    assert batch_budget(config.training, config.model_def, 16000) == 1600
