import json
import sys
from pathlib import Path

import pytest

from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Between, OneOf, Sgd, SpecError
from runtime.specs._base import field_values
from runtime.specs.configs.hyper_params import HyperParamConfig
from runtime.training.trainer import Trainer
from tests.by_hand import run
from tests.tiny import CONFORMER, train_config

TUNING = """
from runtime.specs import Between, OneOf
task, num_trials, unpruned_trials = "hyper_param_tuning", 6, 2
hyper_params = {"learning_rate": Between(low=1e-5, high=0.1, log=True), "hidden": OneOf(values=[3, 6])}
"""


def result(folder):
    return json.loads(Path(folder, "hyper_params.json").read_text())


def test_tuning_prunes_keeps_the_best_and_ends_the_same_after_interruptions(experiment, monkeypatch):
    assert run(more=TUNING, output_checkpoint="best.pt") == 0
    best, trials = result("net")["best"], result("net")["trials"]
    assert best["score"] == min(trial["score"] for trial in trials if trial["score"])
    assert any(trial["score"] is None and trial["epochs_trained"] < 3 for trial in trials)
    epoch = read_learning_rates(f"net/trial-{best['trial']:03d}/learning_rates")[best["epoch"]]
    assert (epoch.learning_rate, epoch.error["dev_loss_ce"]) == (best["setting"]["learning_rate"], best["score"])
    assert len(read_checkpoint("best.pt")["model"]["0.bias"]) == best["setting"]["hidden"]

    epochs, train_epoch = [], Trainer._train_epoch

    def interrupt_every_third(trainer, *arguments):
        epochs.append(trainer.position.epoch)
        if len(epochs) % 3 == 0:
            raise KeyboardInterrupt
        return train_epoch(trainer, *arguments)

    monkeypatch.setattr(Trainer, "_train_epoch", interrupt_every_third)
    assert 0 in (run(more=TUNING, model="again/epoch") for _ in range(20))
    assert result("again") == result("net")
    assert len(epochs) - len(epochs) // 3 == sum(trial["epochs_trained"] for trial in trials)


def test_another_space_is_not_mixed_into_old_trials(experiment, capsys):
    assert run(more=TUNING, num_trials=1, num_epochs=1) == 0
    assert run(more=TUNING + "del hyper_params['hidden']") == 2
    assert "trials of other hyper_params" in capsys.readouterr().err
    assert run(more=TUNING + "hyper_params['hiden'] = OneOf(values=[1])") == 2
    assert "names 'hiden'" in capsys.readouterr().err


def test_a_path_reaches_into_specs_and_is_checked_at_once(tones, tmp_path):
    def tuning(space):
        return HyperParamConfig(**field_values(train_config(tones, tmp_path)), hyper_params=space, num_trials=1)

    space = {"model_def.encoder": OneOf(values=[CONFORMER]), "optimizer": OneOf(values=[Sgd()])}
    setting = {"model_def.encoder": CONFORMER, "optimizer": Sgd(), "schedule.peak": 0.5}
    trial = tuning({**space, "schedule.peak": Between(low=0.1, high=1)}).trial(setting)
    assert (trial.model_def.encoder, trial.training.optimizer) == (CONFORMER, Sgd())
    assert trial.training.schedule.peak == 0.5
    with pytest.raises(SpecError, match="Did you mean 'peak'"):
        tuning({"schedule.peek": Between(low=0.1, high=1)})
    with pytest.raises(SpecError, match="dim must be a whole number"):
        tuning({"model_def.encoder.dim": Between(low=2, high=5)})


def test_without_optuna_the_install_command_is_named(experiment, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "runtime.tasks.hyper_param_tuning", raising=False)
    assert run(more=TUNING) == 2
    assert "optuna>=" in capsys.readouterr().err
