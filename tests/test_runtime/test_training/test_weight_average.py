import pytest
import torch

from runtime.formats.checkpoint import read_checkpoint, read_torch_file
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Constant
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, trainer_for, weights_after
from tests.tiny import train_config


def averaging(config, decay=0.3, **changes):
    return config.replace(training=config.training.replace(ema_decay=decay, **changes))


def test_checkpoints_and_dev_have_the_average_and_training_goes_on_as_without_it(tones, tmp_path):
    plain = train_config(tones, tmp_path / "plain", num_epochs=6, batch_size=999999)  # one update in each epoch
    last = weights_after(plain)
    config = averaging(plain.replace(model=tmp_path / "ema/epoch"))
    found = weights_after(config)
    expected = dict.fromkeys(last, 0.0)
    for epoch, decay in enumerate([0, 1 / 10, 2 / 11, 3 / 12, 0.3, 0.3], 1):
        weights = read_checkpoint(tmp_path / f"plain/epoch.00{epoch}.pt")["model"]
        expected = {name: decay * expected[name] + (1 - decay) * weights[name] for name in weights}
    assert_same(found, expected, 1e-6)
    assert_same(read_torch_file(tmp_path / "ema/epoch.006.opt.pt")["trained_weights"], last)

    judge = trainer_for(plain)
    judge.model.load_state_dict(found)
    reported = read_learning_rates(tmp_path / "ema/learning_rates")[6].error["dev_loss_ctc"]
    assert judge._evaluate(judge.data["dev"]).means()["ctc"] == pytest.approx(reported)


def test_stopping_after_every_update_changes_nothing(tones, tmp_path):
    whole = averaging(train_config(tones, tmp_path / "whole", batch_size=40000), freeze_updates={"encoder.*": 2})
    parts, finished = whole.replace(model=tmp_path / "parts/epoch"), False
    while not finished:
        trainer = trainer_for(parts)
        trainer.stop_requested = True
        finished = trainer.run()
    assert_same(final_weights(parts), weights_after(whole))


def test_the_average_can_be_switched_on_and_off_between_epochs(tones, tmp_path):
    plain = train_config(tones, tmp_path / "plain", num_epochs=3, schedule=Constant(rate=0.01), batch_size=40000)
    switched = plain.replace(model=tmp_path / "switched/epoch")
    weights_after(averaging(switched, None, epochs=1))
    assert all(torch.isfinite(x).all() for x in weights_after(averaging(switched, epochs=2)).values())
    assert_same(weights_after(switched), weights_after(plain))
