"""Statistics of weights and activations."""

import contextlib
import functools
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from runtime.moments import Moments

_CHUNK = 1 << 22  # elements that are held as float64 at a time


class TensorStatistics:
    """Of all elements of the tensors that are added. NaN and infinity are counted, and left out of the rest."""

    def __init__(self, tensor: Tensor | None = None) -> None:
        self.moments = Moments()
        self.nans = self.infinities = 0
        if tensor is not None:
            self.add(tensor)

    def add(self, tensor: Tensor) -> None:
        for chunk in plain_values(tensor).split(_CHUNK):
            values = chunk.double()
            self.nans += int(values.isnan().sum())
            self.infinities += int(values.isinf().sum())
            self.moments.add(values[values.isfinite()].numpy(force=True))

    def summary(self) -> dict[str, float]:
        names = ("mean", "std_dev", "min", "max") if self.moments.count else ()
        figures = {name: float(getattr(self.moments, name)) for name in names}
        return {**figures, "nan": self.nans, "inf": self.infinities}

    def __str__(self) -> str:
        shown = {name: value for name, value in self.summary().items() if value or name not in ("nan", "inf")}
        return ", ".join(f"{name} {value:.4g}" for name, value in shown.items())


def plain_values(tensor: Tensor) -> Tensor:
    """The elements as a vector of real numbers: of a complex tensor the magnitudes, of a sparse one those stored."""
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_sparse_coo().coalesce().values()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    return (tensor.abs() if tensor.is_complex() else tensor).flatten()


@contextlib.contextmanager
def watching_activations(model: nn.Module) -> Iterator[dict[str, TensorStatistics]]:
    """Statistics of each module's output while the block runs. Of several outputs, the first counts."""
    found: dict[str, TensorStatistics] = {}

    def record(name: str, _module: nn.Module, _inputs: object, output: object) -> None:
        while isinstance(output, list | tuple) and output:
            output = output[0]
        if isinstance(output, Tensor) and output.is_floating_point():
            found.setdefault(name, TensorStatistics()).add(output)

    with contextlib.ExitStack() as hooks:
        for name, module in model.named_modules():
            if name:
                hooks.enter_context(module.register_forward_hook(functools.partial(record, name)))
        yield found
