"""What a scorer remembers of each hypothesis: tensors with one row per hypothesis, in any tuples, lists and dicts.

Each tensor may be on the GPU or on the host. Rows that are named on the host reach both without a wait for the GPU.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from runtime.specs import SpecError
from runtime.transfers import to_device

State: TypeAlias = Any


def take(state: State, rows: Tensor) -> State:
    """A copy of the given rows."""
    rows_for = _beside(rows)
    return _each_tensor(lambda tensor: tensor.index_select(0, rows_for(tensor)), state)


def put(state: State, rows: Tensor, new: State) -> State:
    """`state` with `rows` overwritten by `new`: in place, unless `new` holds a cache that has grown."""
    rows_for = _beside(rows)

    def put_rows(tensor: Tensor, new_rows: Tensor) -> Tensor:
        if new_rows.shape[1:] != tensor.shape[1:]:
            grown = tensor.new_zeros(len(tensor), *new_rows.shape[1:])
            grown[tuple(slice(size) for size in tensor.shape)] = tensor
            tensor = grown
        return torch.index_put_(tensor, (rows_for(tensor),), new_rows.to(tensor.dtype))

    return _each_tensor(put_rows, state, new)


def joined(states: Sequence[State]) -> State:
    """A copy of the rows of all `states`. Shorter caches are padded with zeros, as `put` does."""

    def join(*tensors: Tensor) -> Tensor:
        shape = [max(sizes) for sizes in zip(*(tensor.shape[1:] for tensor in tensors), strict=True)]
        whole = tensors[0].new_zeros(sum(map(len, tensors)), *shape)
        for part, tensor in zip(whole.split([len(tensor) for tensor in tensors]), tensors, strict=True):
            part[tuple(slice(size) for size in tensor.shape)] = tensor
        return whole

    return _each_tensor(join, *states)


def checked_copy(state: State, rows: int) -> State:
    """A copy that `put` may write into, even where a network has returned its input or a view of a weight."""

    def copy(tensor: Tensor) -> Tensor:
        if tensor.shape[:1] != (rows,):
            raise SpecError(
                f"For {rows} hypotheses, a decoder's step returns a tensor of the shape {list(tensor.shape)}. "
                "The hypotheses must come first in each, so transpose the state of an nn.LSTM or nn.GRU."
            )
        return tensor.clone(memory_format=torch.contiguous_format)

    return _each_tensor(copy, state)


def _beside(rows: Tensor) -> Callable[[Tensor], Tensor]:
    """Gives `rows` on the device of a tensor, to which they are copied once."""
    copies = {rows.device: rows}

    def rows_for(tensor: Tensor) -> Tensor:
        if (device := tensor.device) not in copies:
            copies[device] = to_device(rows, device)
        return copies[device]

    return rows_for


def _each_tensor(function: Callable[..., Tensor], state: State, *others: State) -> State:
    """`state` with `function` applied to each tensor, and to its counterparts in `others`."""
    match state:
        case Tensor():
            return function(state, *others)
        case None:
            return None
        case dict():
            return {key: _each_tensor(function, state[key], *(other[key] for other in others)) for key in state}
        case tuple() | list():
            parts = [_each_tensor(function, *each) for each in zip(state, *others, strict=True)]
            return getattr(state, "_make", type(state))(parts)
    raise SpecError(
        f"A decoder's state holds a value of the type {type(state).__name__}. "
        "Keep all of it in tensors with one row for each hypothesis."
    )
