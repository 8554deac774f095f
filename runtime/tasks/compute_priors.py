"""Estimate the label prior of a CTC model: its posteriors, averaged over all frames."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from runtime.data.datasets import AudioDataset
from runtime.errors import MeropeError
from runtime.formats.atomic import atomic_path
from runtime.formats.corpus import Corpus
from runtime.formats.priors import write_prior
from runtime.models.base import valid_mask
from runtime.specs.configs.training import PriorConfig
from runtime.tasks._setup import all_batches, start_inference


def run(config: PriorConfig) -> None:
    model, tokenizer, device = start_inference(config)
    if not hasattr(model, "ctc_log_probs"):
        raise MeropeError(f"A prior is computed from CTC outputs, which this {type(model).__name__} does not have")
    log_sum = torch.full([len(tokenizer) + 1], -torch.inf, dtype=torch.float64, device=device)
    for batch in all_batches(config, AudioDataset(Corpus(config.forward_data), model.sample_rate), device):
        encoded, lengths = model.encode(batch.audio, batch.audio_lengths)
        frames = model.ctc_log_probs(encoded)[valid_mask(lengths, encoded.shape[1])]
        log_sum = torch.logaddexp(log_sum, frames.double().logsumexp(dim=0))
    log_prior = log_sum.log_softmax(dim=0).cpu().numpy()
    output = Path(config.output_file)
    write_prior(output, log_prior)
    write_prior(output.with_suffix(".xml"), log_prior)
    _plot(log_prior, output.with_suffix(".png"))


def _plot(log_prior: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(log_prior, ".")
    axes.set(xlabel="label (the last is the blank)", ylabel="log prior")
    with atomic_path(path) as partial:
        figure.savefig(partial)
