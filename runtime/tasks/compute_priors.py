"""Estimate the label prior of a model: its posteriors, averaged over all frames."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from runtime.data.sources import Needs, open_source
from runtime.formats.atomic import atomic_path
from runtime.formats.priors import write_prior
from runtime.models.outputs import main_output, require_scores
from runtime.specs.configs.forward import PriorConfig
from runtime.tasks._setup import all_outputs, start_inference


def run(config: PriorConfig) -> None:
    model, tokenizer, device = start_inference(config)
    dataset = open_source(config.forward_data, Needs.of(model, config.vocabulary, tokenizer, labelled=False))
    log_sum = torch.tensor(-torch.inf, dtype=torch.float64)
    for _, outputs in all_outputs(config, model, dataset, device, config.forward_output_layer):
        log_sum = torch.logaddexp(log_sum, _log_posteriors(main_output(outputs)).logsumexp(dim=0))
    log_prior = log_sum.log_softmax(dim=0).numpy()
    output = Path(config.output_file)
    write_prior(output, log_prior)
    write_prior(output.with_suffix(".xml"), log_prior)
    _plot(log_prior, output.with_suffix(".png"))


def _log_posteriors(frames: np.ndarray) -> torch.Tensor:
    """From probabilities, log-probabilities or logits [T, classes]."""
    scores = torch.from_numpy(require_scores(frames)).double()
    are_probabilities = bool((scores >= 0).all() and ((scores.sum(dim=1) - 1).abs() < 1e-2).all())
    return scores.log() if are_probabilities else scores.log_softmax(dim=1)


def _plot(log_prior: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(log_prior, ".")
    axes.set(xlabel="label (the last is the blank)", ylabel="log prior")
    with atomic_path(path) as partial:
        figure.savefig(partial)
