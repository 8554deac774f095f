"""Levenshtein's table in plain torch, a row at a time."""

import torch
from torch import Tensor


def distances(hypotheses: Tensor, references: Tensor, hypothesis_lengths: Tensor, reference_lengths: Tensor) -> Tensor:
    column = torch.arange(references.shape[1] + 1, device=references.device)
    row = column.expand(len(references), -1)
    for i, label in enumerate(hypotheses.unbind(1)):
        above = row + 1
        above[:, 1:] = above[:, 1:].minimum(row[:, :-1] + (references != label[:, None]))
        with_deletions = (above - column).cummin(1).values + column  # each step to the right costs 1
        row = with_deletions.where((i < hypothesis_lengths)[:, None], row)
    return row.gather(1, reference_lengths[:, None])[:, 0]
