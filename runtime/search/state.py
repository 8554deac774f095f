"""What a scorer remembers of each hypothesis: a tensor, or nested tuples of tensors, with one row per hypothesis."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

State: TypeAlias = Any


def take(state: State, rows: Tensor) -> State:
    """A copy of the given rows."""
    if isinstance(state, Tensor):
        return state.index_select(0, rows)
    return _like(state, [take(part, rows) for part in state])


def put(state: State, rows: Tensor, new: State) -> State:
    """`state` with `rows` overwritten by `new`: in place, unless `new` holds a cache that has grown."""
    if not isinstance(state, Tensor):
        return _like(state, [put(part, rows, new_part) for part, new_part in zip(state, new, strict=True)])
    if new.shape[1:] != state.shape[1:]:
        grown = state.new_zeros(len(state), *new.shape[1:])
        grown[tuple(slice(size) for size in state.shape)] = state
        state = grown
    return torch.index_put_(state, (rows,), new.to(state.dtype))


def _like(state: tuple[State, ...], parts: list[State]) -> State:
    return state._make(parts) if hasattr(state, "_make") else tuple(parts)
