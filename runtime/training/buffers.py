"""What a model learns without gradients, such as running means."""

import contextlib
from collections.abc import Iterator

from torch import nn


def saved_buffers(model: nn.Module) -> list[str]:
    """The names of the buffers that go into a checkpoint. The others are constants, or caches that may grow."""
    saved = model.state_dict()
    return [name for name, _ in model.named_buffers() if name in saved]


@contextlib.contextmanager
def buffers_kept(model: nn.Module) -> Iterator[None]:
    """Running statistics do not remember the batches of this block."""
    buffers = dict(model.named_buffers())
    before = {name: buffers[name].clone() for name in saved_buffers(model)}
    yield
    for name, buffer in model.named_buffers():
        if name in before:
            buffer.detach().copy_(before[name])
