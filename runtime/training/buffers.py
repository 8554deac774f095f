"""What a model learns without gradients, such as running means."""

import contextlib
from collections.abc import Iterator, Mapping

from torch import Tensor, nn


def saved_buffers(model: nn.Module) -> list[str]:
    """The names of the buffers that go into a checkpoint. The others are constants, or caches that may grow."""
    saved = model.state_dict()
    return [name for name, _ in model.named_buffers() if name in saved]


def copy_buffers(model: nn.Module) -> dict[str, Tensor]:
    buffers = dict(model.named_buffers())
    return {name: buffers[name].clone() for name in saved_buffers(model)} if buffers else {}


def restore_buffers(model: nn.Module, copies: Mapping[str, Tensor]) -> None:
    for name, buffer in model.named_buffers():
        if name in copies:
            buffer.detach().copy_(copies[name])


@contextlib.contextmanager
def buffers_kept(model: nn.Module) -> Iterator[None]:
    """Running statistics do not remember the batches of this block."""
    before = copy_buffers(model)
    yield
    restore_buffers(model, before)
