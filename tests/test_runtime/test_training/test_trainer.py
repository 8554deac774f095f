import dataclasses
import json
import logging
import math

import pytest
import torch

from runtime.errors import DataError, MeropeError
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Constant, Newbob, Preload, Ref, Sgd, SpecError
from runtime.tasks.train import build_trainer
from runtime.training.ranks import Ranks
from runtime.training.updates import NotFiniteError
from tests.tiny import BLSTM, CONFORMER, MODEL, RATE, changed, train_config


def trainer_for(config):
    return build_trainer(config, Ranks(torch.device("cpu")))


def final_weights(config):
    return read_checkpoint(f"{config.model}.{config.training.epochs:03d}.pt")["model"]


def weights_after(config):
    assert trainer_for(config).run()
    return final_weights(config)


def assert_same(first, second, tolerance=0.0):
    torch.testing.assert_close(first, second, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("encoder", [BLSTM, CONFORMER], ids=["blstm", "conformer"])
def test_training_learns_and_leaves_returnns_files(tones, tmp_path, encoder):
    model = MODEL.replace(encoder=encoder)
    weights_after(train_config(tones, tmp_path, model_def=model, num_epochs=12, progress_file=tmp_path / "progress"))
    history = read_learning_rates(tmp_path / "learning_rates")
    assert history[12].error["dev_loss_ctc"] < 0.5 * history[1].error["dev_loss_ctc"]
    assert sorted(file.name for file in tmp_path.glob("*.opt.pt")) == ["epoch.011.opt.pt", "epoch.012.opt.pt"]
    assert read_checkpoint(tmp_path / "epoch.003.pt")["epoch"] == 3
    assert json.loads((tmp_path / "progress").read_text())["fraction"] == 1


@pytest.mark.parametrize(
    "options",
    [
        {"speed_perturbation": (0.9, 1.1), "num_workers": 1},
        {"model_def": Ref("tests.test_runtime.test_training.models:Remembering", version=1)},
        {"accum_grad_multiple_step": 2, "partition_epoch": 2, "schedule": Newbob(rate=0.01, threshold=-9)},
    ],
)
def test_stopping_after_every_update_changes_nothing(tones, tmp_path, options):
    expected = weights_after(train_config(tones, tmp_path / "whole", num_epochs=3, **options))
    config = train_config(tones, tmp_path / "parts", num_epochs=3, **options)
    runs, finished = 0, False
    while not finished:
        trainer = trainer_for(config)
        trainer.stop_requested = True
        runs, finished = runs + 1, trainer.run()
    assert runs > 3
    assert_same(read_checkpoint(tmp_path / "parts/epoch.003.pt")["model"], expected)
    whole, parts = (read_learning_rates(tmp_path / name / "learning_rates")[3] for name in ("whole", "parts"))
    assert (whole.learning_rate, whole.error["train_loss_ctc"]) == (parts.learning_rate, parts.error["train_loss_ctc"])


@pytest.mark.parametrize("name", ["epoch.002.pt", "epoch.002.opt.pt"])
@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tones, tmp_path, name, damage, caplog):
    config = train_config(tones, tmp_path)
    expected = weights_after(config)
    data = bytearray((tmp_path / name).read_bytes())
    middle = len(data) // 2
    data[middle:] = b"" if damage == "truncated" else bytes(b ^ 1 for b in data[middle:][:900]) + data[middle + 900 :]
    (tmp_path / name).write_bytes(data)
    assert_same(weights_after(config), expected)
    assert f"{name} is damaged" in caplog.text


def test_a_stop_in_the_last_update_of_an_epoch_is_not_lost(tones, tmp_path):
    trainer = trainer_for(train_config(tones, tmp_path, batch_size=999 * RATE))
    trainer.stop_requested = True
    assert not trainer.run()
    assert sorted(file.name for file in tmp_path.glob("*.pt")) == ["epoch.001.opt.pt", "epoch.001.pt"]


@pytest.mark.parametrize(("key", "dev", "message"), [("dev_loss_ctx", True, "'dev_loss_ctc'"), (None, False, "on dev")])
def test_newbob_without_its_score_is_refused_before_the_first_epoch(tones, tmp_path, key, dev, message):
    config = train_config(tones, tmp_path, schedule=Newbob(rate=0.01, key=key), dev=tones.dev if dev else None)
    with pytest.raises(DataError, match=message):
        trainer_for(config).run()
    assert not list(tmp_path.glob("*.pt"))


def test_a_finished_run_goes_on_with_more_epochs(tones, tmp_path):
    options = {"schedule": Constant(rate=0.01)}
    weights_after(train_config(tones, tmp_path / "parts", num_epochs=1, **options))
    continued = weights_after(train_config(tones, tmp_path / "parts", **options))
    assert_same(continued, weights_after(train_config(tones, tmp_path / "whole", **options)))


def test_accumulating_two_batches_equals_one_of_twice_the_size(tones, tmp_path):
    model = MODEL.replace(encoder=BLSTM.replace(dropout=0), spec_augment=None)
    options = {"model_def": model, "batch_size": 99 * RATE, "optimizer": Sgd(), "gradient_clip_global_norm": 0.5}
    large = weights_after(train_config(tones, tmp_path / "large", max_seqs=8, **options))
    small = weights_after(train_config(tones, tmp_path / "small", max_seqs=4, accum_grad_multiple_step=2, **options))
    assert_same(small, large, 1e-5)


@pytest.mark.parametrize("encoder", [BLSTM, CONFORMER], ids=["blstm", "conformer"])
def test_activation_checkpointing_changes_nothing(tones, tmp_path, encoder):
    options = {"model_def": MODEL.replace(encoder=encoder), "num_epochs": 1}
    recomputed = weights_after(train_config(tones, tmp_path / "a", activation_checkpointing=True, **options))
    assert_same(recomputed, weights_after(train_config(tones, tmp_path / "b", **options)), 1e-6)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_learns(tones, tmp_path, precision):
    model = MODEL.replace(encoder=CONFORMER)
    weights_after(train_config(tones, tmp_path, model_def=model, torch_amp=precision, num_epochs=6))
    history = read_learning_rates(tmp_path / "learning_rates")
    assert history[6].error["dev_loss_ctc"] < 0.85 * history[1].error["dev_loss_ctc"]


def test_a_preloaded_frozen_encoder_stays_as_it_is(tones, tmp_path):
    first = weights_after(train_config(tones, tmp_path / "first", num_epochs=1))
    part = Preload(filename=tmp_path / "first/epoch.001.pt", ignore_params=["ctc_output.*"])
    second = weights_after(train_config(tones, tmp_path, preload_from_files={"a": part}, freeze=["encoder.*"]))
    assert {name for name in first if not first[name].equal(second[name])} == {"ctc_output.weight", "ctc_output.bias"}
    with pytest.raises(DataError, match="No weight in .* matches"):
        trainer_for(train_config(tones, tmp_path / "b", preload_from_files={"a": part.replace(prefix="decoder.")}))
    with pytest.raises(SpecError, match="matches no parameter"):
        trainer_for(train_config(tones, tmp_path / "b", freeze=["encodr.*"]))


def with_text(tones, tmp_path, text):
    utterances = list(Corpus(tones.train))
    utterances[5] = dataclasses.replace(utterances[5], text=text)
    write_corpus(tmp_path / "changed.jsonl", utterances)
    return tmp_path / "changed.jsonl"


def test_an_utterance_without_an_alignment_is_named_and_left_out(tones, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        weights_after(train_config(tones, tmp_path, train=with_text(tones, tmp_path, "low " * 99), num_epochs=1))
    scores = read_learning_rates(tmp_path / "learning_rates")[1].error
    assert scores[":meta:impossible_alignments"] == 1 and math.isfinite(scores["train_loss_ctc"])
    assert "left out: train-5" in caplog.text


def test_an_unknown_word_names_its_utterance_from_a_loader_process(tones, tmp_path):
    with pytest.raises(MeropeError, match="^train-5: .*shrill"):
        weights_after(train_config(tones, tmp_path, train=with_text(tones, tmp_path, "shrill"), num_workers=1))


def test_a_nan_names_the_step_the_utterances_and_the_module(tones, tmp_path):
    trainer = trainer_for(train_config(tones, tmp_path))
    trainer.model.encoder.subsampling.norm.eps = -1e9
    with pytest.raises(NotFiniteError, match=r"step 0: .* encoder.subsampling.norm \(LayerNorm\).* are train-\d+"):
        trainer.run()


def test_tensorboard_gets_each_epochs_losses(tones, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    weights_after(train_config(tones, tmp_path, use_tensorboard=True))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("dev/ctc")
    expected = [epoch.error["dev_loss_ctc"] for epoch in read_learning_rates(tmp_path / "learning_rates").values()]
    assert [event.value for event in events] == pytest.approx(expected)


def test_the_largest_batch_is_tried_before_any_other(tones, tmp_path):
    trainer = trainer_for(train_config(tones, tmp_path, num_epochs=1, dev=None, batching="sorted", max_seqs=2))
    sizes = []
    trainer.model.features.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel()))
    trainer.run()
    assert sizes[0] == max(sizes) > sizes[1]


def test_checkpoints_that_cannot_be_resumed_are_never_overwritten(tones, tmp_path):
    config = train_config(tones, tmp_path)
    weights_after(config)
    for file in tmp_path.glob("*.opt.pt"):
        file.unlink()
    with pytest.raises(DataError, match="can be resumed from"):
        trainer_for(changed(config, num_epochs=3))


def test_an_epoch_starts_over_when_its_batches_have_changed(tones, tmp_path):
    config = train_config(tones, tmp_path, num_epochs=1, batch_size=99 * RATE, max_seqs=2)
    for _ in range(3):
        trainer = trainer_for(config)
        trainer.stop_requested = True
        assert not trainer.run()
    trainer = trainer_for(changed(config, max_seqs=12))
    trainer.stop_requested = True
    assert not trainer.run()
    assert [file.name for file in tmp_path.glob("*.at-*")] == ["epoch.001.at-1.pt"]
    weights_after(changed(config, max_seqs=12))
    assert read_checkpoint(tmp_path / "epoch.001.pt")["step"] == 3 + 2


def test_an_eval_set_cannot_take_the_place_of_the_training_data(tones, tmp_path):
    with pytest.raises(SpecError, match="devtrain"):
        train_config(tones, tmp_path, eval_datasets={"train": tones.dev})
