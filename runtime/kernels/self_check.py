"""Small cases on which a GPU kernel must agree with the reference before it is trusted.

Each runs a backend's module and returns all that it computed, in two sizes. The narrow one has sequences that are
short, empty or impossible, on a single warp. The wide one takes the most warps that a kernel ever has, which is where
a race would show, and its logits are in half precision.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from runtime.kernels.automata.topologies import ctc_automata
from runtime.kernels.automata.trellis import Trellis, build_trellis


class Size(NamedTuple):
    frames: list[int]
    label_counts: list[int]
    classes: int
    logits_type: torch.dtype


_LABELS = 20
NARROW = Size([48, 9, 2, 3], [36, 3, 0, 5], 50, torch.float32)
WIDE = Size([580, 200], [520, 140], 2100, torch.bfloat16)


def compare(operation: str, candidate: ModuleType, reference: ModuleType, device: torch.device) -> None:
    """Raises unless both modules give the same results.

    It runs in a thread of its own, out of reach of the caller's autocast, inference mode and checkpointing.
    """

    def run(module: ModuleType, size: Size) -> list[Tensor]:
        return _CASES[operation](module, _Inputs(device, size))

    with ThreadPoolExecutor(1) as thread:
        for size in NARROW, WIDE:
            for found, expected in zip(*thread.map(run, [candidate, reference], [size, size]), strict=True):
                relative = 1e-2 if expected.dtype == torch.bfloat16 else 1e-4
                torch.testing.assert_close(found.double(), expected.double(), rtol=relative, atol=1e-4)


class _Inputs:
    """The same on every call, and drawn without touching the seed of the training."""

    def __init__(self, device: torch.device, size: Size) -> None:
        self.size, self.length, self.width = size, max(size.frames), max(size.label_counts)
        self._device, self._generator = device, torch.Generator().manual_seed(0)
        self.frames = torch.tensor(size.frames, device=device)
        self.label_counts = torch.tensor(size.label_counts, device=device)

    def scores(self, *shape: int) -> Tensor:
        values = torch.randn(len(self.frames), *shape, generator=self._generator, dtype=torch.float32, device="cpu")
        return values.to(self._device).requires_grad_()

    def labels(self, *shape: int, classes: int = _LABELS) -> Tensor:
        values = torch.randint(1, classes, (len(self.frames), *shape), generator=self._generator, device="cpu")
        return values.to(self._device)

    def trellis(self) -> tuple[Tensor, Trellis, Tensor]:
        logits = self.scores(self.length, _LABELS).detach()
        trellis = build_trellis(ctc_automata(self.labels(self.width), self.label_counts), logits)
        return trellis.scores(logits, self.frames, normalize=False), trellis, self.frames


def _with_gradient(result: Tensor, scores: Tensor) -> list[Tensor]:
    weights = torch.linspace(0.5, 1, result.numel()).to(result).view(result.shape)
    return [result, *torch.autograd.grad(result, scores, weights)]


def _softmax(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    logits = inputs.scores(3, 2, inputs.size.classes).to(inputs.size.logits_type)
    frames, positions = inputs.frames.clamp(max=3), inputs.label_counts.clamp(max=2)
    return _with_gradient(module.label_scores(logits, inputs.labels(2, inputs.width), frames, positions), logits)


def _ctc(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    scores = inputs.scores(inputs.length, 1 + inputs.width)
    labels = torch.nn.functional.pad(inputs.labels(inputs.width), (1, 0))
    return _with_gradient(module.loss(scores, labels, inputs.frames, inputs.label_counts), scores)


def _rnnt(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    scores = inputs.scores(inputs.length, inputs.width + 1, 2)
    losses = [module.loss(scores, inputs.frames, inputs.label_counts, monotonic) for monotonic in (False, True)]
    return _with_gradient(torch.stack(losses), scores)


def _full_sum(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    return list(module.forward_backward(*inputs.trellis(), True))


def _viterbi(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    return list(module.best_paths(*inputs.trellis()))


def _edit_distance(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    hypotheses, references = inputs.labels(inputs.length, classes=4), inputs.labels(inputs.width, classes=4)
    return [module.distances(hypotheses, references, inputs.frames, inputs.label_counts)]


_CASES: dict[str, Callable[[ModuleType, _Inputs], list[Tensor]]] = {
    "softmax": _softmax,
    "ctc": _ctc,
    "rnnt": _rnnt,
    "full_sum": _full_sum,
    "viterbi": _viterbi,
    "edit_distance": _edit_distance,
}
