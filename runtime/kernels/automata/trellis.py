"""Automata as the kernels want them: checked, one row for each sequence, and numbered from 0 within it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from runtime.kernels.automata import Automata
from runtime.kernels.checks import check_range, integers
from runtime.kernels.log_domain import like_input
from runtime.kernels.softmax import frame_scores
from runtime.padding import valid_mask
from runtime.transfers import to_device

_CPU = torch.device("cpu")
_HIGHEST_STATE = 2**31 - 1


@dataclass(frozen=True)
class Trellis:
    """Edges are padded to [B, E] with zeros. Scores come as [B, T, K]: a column for each label that a sequence uses."""

    sources: Tensor
    targets: Tensor
    columns: Tensor
    weights: Tensor  # log-probabilities, not costs; -inf on padding
    edge_ids: Tensor  # where each edge stands in the `Automata`
    edge_counts: Tensor  # [B]
    starts: Tensor  # [B]
    ends: Tensor  # [B]
    state_counts: Tensor  # [B]
    labels: Tensor  # [B, K], the label of each column
    column_counts: Tensor  # [B]
    most_states: int

    def scores(self, logits: Tensor, frames: Tensor, normalize: bool) -> Tensor:
        """[B, T, K] from `logits` [B, T, V], after a log-softmax if `normalize`."""
        if normalize:
            return frame_scores(logits, self.labels, frames)
        return like_input(logits.gather(2, self.labels[:, None].expand(-1, logits.shape[1], -1)), logits)


def build_trellis(automata: Automata, logits: Tensor) -> Trellis:
    """On the device of `logits` [B, T, V]."""
    batch = len(logits)
    (source, target, label, sequence), start_end_states = _checked(automata, batch, logits.shape[2])
    every = np.arange(batch)
    states, _, state_counts = _number_within_sequence(
        np.concatenate([source, target, *start_end_states]), np.concatenate([sequence, sequence, every, every]), batch
    )
    sources, targets, starts, ends = np.split(states, np.cumsum([len(source), len(target), batch]))
    columns, labels, column_counts = _number_within_sequence(label, sequence, batch)
    order, edge_counts = np.argsort(sequence, kind="stable"), np.bincount(sequence, minlength=batch)
    arrays = {
        "sources": _rows(sources[order], edge_counts),
        "targets": _rows(targets[order], edge_counts),
        "columns": _rows(columns[order], edge_counts),
        "edge_ids": _rows(order, edge_counts),
        "edge_counts": edge_counts,
        "starts": starts,
        "ends": ends,
        "state_counts": state_counts,
        "labels": _rows(labels, column_counts),
        "column_counts": column_counts,
    }
    tensors = {name: to_device(torch.from_numpy(array), logits.device) for name, array in arrays.items()}
    costs = to_device(like_input(automata.weights, logits), logits.device)
    real = valid_mask(tensors["edge_counts"], tensors["edge_ids"].shape[1])
    weights = -torch.nn.functional.pad(costs, (0, 1))[tensors["edge_ids"]].where(real, torch.inf)
    return Trellis(**tensors, weights=weights, most_states=int(state_counts.max(initial=1)))


def _checked(automata: Automata, batch: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    edges = integers("edges", automata.edges, _CPU)
    start_end_states = integers("start_end_states", automata.start_end_states, _CPU)
    if edges.dim() != 2 or len(edges) != 4:
        raise ValueError(f"edges must have shape [4, E] (source, target, label, sequence), not {list(edges.shape)}.")
    for name, values in {"weights": automata.weights, "positions": automata.positions}.items():
        if values is not None and values.shape != edges.shape[1:]:
            raise ValueError(f"{name} must have shape [{edges.shape[1]}], one for each edge, not {list(values.shape)}.")
    if start_end_states.shape != (2, batch):
        raise ValueError(f"start_end_states must have shape [2, {batch}], not {list(start_end_states.shape)}.")
    for row, highest in enumerate([_HIGHEST_STATE, _HIGHEST_STATE, classes - 1, batch - 1]):
        check_range(f"edges[{row}]", edges[row], highest)
    check_range("start_end_states", start_end_states, _HIGHEST_STATE)
    return edges.numpy(), start_end_states.numpy()


def _number_within_sequence(
    values: np.ndarray, sequence: np.ndarray, batch: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's rank among its sequence's distinct values; those values, sequence by sequence; and their counts."""
    distinct, rank = np.unique(sequence << 32 | values, return_inverse=True)
    counts = np.bincount(distinct >> 32, minlength=batch)
    return rank - (counts.cumsum() - counts)[sequence], distinct & 0xFFFFFFFF, counts


def _rows(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Consecutive runs of `counts` values as the rows of a matrix, padded with zeros and at least one column wide."""
    rows = np.zeros((len(counts), counts.max(initial=1)), np.int64)
    rows[np.arange(rows.shape[1]) < counts[:, None]] = values
    return rows
