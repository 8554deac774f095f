"""Tune hyperparameters with Optuna. A run that is started again goes on, within its unfinished trial too."""

import functools
import json
import logging
import math
from pathlib import Path
from typing import Any

from runtime.errors import MeropeError
from runtime.extras import import_extra
from runtime.formats.atomic import link_file, write_json
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs._render import render
from runtime.specs.configs.hyper_params import HyperParamConfig
from runtime.specs.configs.training import TrainConfig
from runtime.specs.hyper_params import Between, HyperParam, OneOf
from runtime.tasks import train
from runtime.training.selection import checkpoint_path, score_key
from runtime.training.updates import NotFiniteError

log = logging.getLogger(__name__)
optuna = import_extra("optuna", "tuning")
State = optuna.trial.TrialState

FORMAT_VERSION = 1


def run(config: HyperParamConfig) -> None:
    study = _open_study(config)
    while (done := len(_ended(study))) < config.num_trials:
        study.sampler = optuna.samplers.TPESampler(seed=(config.training.seed + done) % 2**32, n_startup_trials=5)
        _run_trial(config, study, done + 1)
    _write_result(config, study)


def _open_study(config: HyperParamConfig) -> Any:
    journal = Path(config.model).with_name("trials.journal")
    journal.parent.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(logging.WARNING)
    study = optuna.create_study(
        study_name="merope",
        storage=optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(journal))),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=config.unpruned_trials),
        load_if_exists=True,
    )
    space = render(dict(sorted(config.hyper_params.items())))
    if study.user_attrs.get("hyper_params", space) != space:
        raise MeropeError(f"{journal} holds trials of other hyper_params. Give `model` a new folder.")
    study.set_user_attr("hyper_params", space)
    for interrupted in study.get_trials(states=[State.RUNNING]):
        study.tell(interrupted.number, state=State.FAIL)
        study.enqueue_trial(interrupted.params)
    return study


def _ended(study: Any) -> list[Any]:
    return study.get_trials(states=[State.COMPLETE, State.PRUNED])


def _run_trial(config: HyperParamConfig, study: Any, number: int) -> None:
    trial = study.ask()
    for name, values in config.hyper_params.items():
        _suggest(trial, name, values)
    setting = _setting(config, trial)
    log.info("Trial %d of %d: %s", number, config.num_trials, render(setting))
    prefix = _prefix(config, number)
    run_config = config.trial(setting).replace(model=prefix, learning_rate_file=None, progress_file=None)
    try:
        train.run(run_config, after_epoch=functools.partial(_prune_if_behind, config, run_config, trial))
    except (optuna.TrialPruned, NotFiniteError) as reason:
        log.info("Trial %d is given up. %s", number, reason)
        study.tell(trial, state=State.PRUNED)
        return
    value, epoch = min((score, epoch) for epoch, score in _report(config, run_config, trial).items())
    trial.set_user_attr("epoch", epoch)
    if math.isfinite(value):
        study.tell(trial, value)
    else:
        study.tell(trial, state=State.PRUNED)


def _suggest(trial: Any, name: str, values: HyperParam) -> None:
    """Optuna gets the position of a choice, since it stores only numbers and strings."""
    match values:
        case Between(integer=True):
            trial.suggest_int(name, int(values.low), int(values.high), log=values.log)
        case Between():
            trial.suggest_float(name, values.low, values.high, log=values.log)
        case OneOf():
            trial.suggest_categorical(name, list(range(len(values.values))))


def _setting(config: HyperParamConfig, trial: Any) -> dict[str, Any]:
    return {
        name: values.values[trial.params[name]] if isinstance(values, OneOf) else trial.params[name]
        for name, values in config.hyper_params.items()
    }


def _prefix(config: HyperParamConfig, number: int) -> Path:
    return Path(config.model).parent / f"trial-{number:03d}" / Path(config.model).name


def _report(config: HyperParamConfig, run_config: TrainConfig, trial: Any) -> dict[int, float]:
    """Tell Optuna the score of each epoch so far, those before an interruption too, and return them."""
    history = read_learning_rates(Path(run_config.model).with_name("learning_rates"))
    key = score_key(history, config.tuning_key)
    scores = {epoch: math.inf if math.isnan(data.error[key]) else data.error[key] for epoch, data in history.items()}
    for epoch in range(trial.user_attrs.get("reported", 0) + 1, max(scores) + 1):
        trial.report(scores[epoch], epoch)
    trial.set_user_attr("reported", max(scores))
    return scores


def _prune_if_behind(config: HyperParamConfig, run_config: TrainConfig, trial: Any) -> None:
    epoch = max(_report(config, run_config, trial))
    if epoch < run_config.training.epochs and trial.should_prune():
        raise optuna.TrialPruned(f"After epoch {epoch}, it is behind most of the others.")


def _write_result(config: HyperParamConfig, study: Any) -> None:
    trials = [
        {
            "trial": number,
            "setting": json.loads(json.dumps(_setting(config, trial), default=render)),
            "score": trial.value if trial.state == State.COMPLETE else None,
            "epoch": trial.user_attrs.get("epoch"),
            "epochs_trained": trial.user_attrs.get("reported", 0),
        }
        for number, trial in enumerate(_ended(study), 1)
    ]
    if not (finished := [trial for trial in trials if trial["score"] is not None]):
        raise MeropeError("Every trial has diverged. Allow lower learning rates, and give `model` a new folder.")
    best = min(finished, key=lambda trial: trial["score"])
    log.info(
        "The best is trial %d, with %.4f in epoch %d: %s", *(best[k] for k in ("trial", "score", "epoch", "setting"))
    )
    if config.output_checkpoint is not None:
        link_file(checkpoint_path(_prefix(config, best["trial"]), best["epoch"]), config.output_checkpoint)
    result = {"version": FORMAT_VERSION, "best": best, "trials": trials}
    write_json(config.output_file or Path(config.model).with_name("hyper_params.json"), result)
