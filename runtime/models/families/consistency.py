"""Consistency-regularised CTC (Yao et al., 2025): a model hears each utterance twice, under other masks and other
dropout, and each view learns the other's posteriors."""

import dataclasses

import torch
from torch import Tensor

from runtime.data.batch import Batch
from runtime.models.base import Loss
from runtime.padding import zero_padding


def two_views(batch: Batch) -> Batch:
    """The B utterances, and then the same again."""
    return dataclasses.replace(
        batch,
        tags=batch.tags * 2,
        data={key: torch.cat([x, x]) for key, x in batch.data.items()},
        lengths={key: torch.cat([x, x]) for key, x in batch.lengths.items()},
        attributes=[*batch.attributes] * 2,
    )


def consistency_losses(logits: Tensor, lengths: Tensor) -> Tensor:
    """[2 B] for `logits` [2 B, T, V+1]: the Kullback-Leibler divergence from the other view, which gets no gradient."""
    log_probs = logits.float().log_softmax(dim=2)
    targets = log_probs.detach().roll(len(logits) // 2, dims=0)
    divergences = (targets.exp() * (targets - log_probs)).sum(dim=2)  # [2 B, T]
    return zero_padding(divergences, lengths).sum(dim=1)


def warmed_up(step: int | None, warmup_steps: int) -> float:
    """From 0 to 1, since there is little to learn from the first posteriors."""
    return 1.0 if step is None or step >= warmup_steps else step / warmup_steps


def mean_of_views(loss: Loss, utterances: int) -> Loss:
    """A loss of 2 B views as one of B `utterances`."""

    def mean(values: Tensor) -> Tensor:
        if values.shape == (2 * utterances,):
            return (values[:utterances] + values[utterances:]) / 2
        return values / 2

    return Loss(mean(loss.total), mean(torch.as_tensor(loss.count)), loss.scale)
