"""Small cases on which a GPU kernel must agree with the reference before it is trusted.

They have more labels than a warp has threads, and sequences that are short, empty or impossible. Each runs a backend's
module and returns all that it computed.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import torch
from torch import Tensor

from runtime.kernels.automata.topologies import ctc_automata
from runtime.kernels.automata.trellis import Trellis, build_trellis

_FRAMES = [48, 9, 2, 3]
_LABEL_COUNTS = [36, 3, 0, 5]
_T, _U, _V = max(_FRAMES), max(_LABEL_COUNTS), 50


def compare(operation: str, candidate: ModuleType, reference: ModuleType, device: torch.device) -> None:
    """Raises unless both modules give the same results.

    It runs in a thread of its own, out of reach of the caller's autocast, inference mode and checkpointing.
    """

    def run(module: ModuleType) -> list[Tensor]:
        return [result.double() for result in _CASES[operation](module, _Inputs(device))]

    with ThreadPoolExecutor(1) as thread:
        torch.testing.assert_close(*thread.map(run, [candidate, reference]), rtol=1e-4, atol=1e-4)


class _Inputs:
    """The same on every call, and drawn without touching the seed of the training."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._generator = device, torch.Generator().manual_seed(0)
        self.frames = torch.tensor(_FRAMES, device=device)
        self.label_counts = torch.tensor(_LABEL_COUNTS, device=device)

    def scores(self, *shape: int) -> Tensor:
        values = torch.randn(len(_FRAMES), *shape, generator=self._generator, dtype=torch.float32, device="cpu")
        return values.to(self._device).requires_grad_()

    def labels(self, *shape: int, classes: int = 20) -> Tensor:
        values = torch.randint(1, classes, (len(_FRAMES), *shape), generator=self._generator, device="cpu")
        return values.to(self._device)

    def trellis(self) -> tuple[Tensor, Trellis, Tensor]:
        logits = self.scores(_T, _V).detach()
        trellis = build_trellis(ctc_automata(self.labels(_U), self.label_counts), logits)
        return trellis.scores(logits, self.frames, normalize=False), trellis, self.frames


def _with_gradient(result: Tensor, scores: Tensor) -> list[Tensor]:
    weights = torch.linspace(0.5, 1, result.numel()).to(result).view(result.shape)
    return [result, *torch.autograd.grad(result, scores, weights)]


def _softmax(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    logits, frames, positions = inputs.scores(3, 2, _V), inputs.frames.clamp(max=3), inputs.label_counts.clamp(max=2)
    return _with_gradient(module.label_scores(logits, inputs.labels(2, _U), frames, positions), logits)


def _ctc(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    scores, labels = inputs.scores(_T, 1 + _U), torch.nn.functional.pad(inputs.labels(_U), (1, 0))
    return _with_gradient(module.loss(scores, labels, inputs.frames, inputs.label_counts), scores)


def _rnnt(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    scores = inputs.scores(_T, _U + 1, 2)
    losses = [module.loss(scores, inputs.frames, inputs.label_counts, monotonic) for monotonic in (False, True)]
    return _with_gradient(torch.stack(losses), scores)


def _full_sum(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    return list(module.forward_backward(*inputs.trellis(), True))


def _viterbi(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    return list(module.best_paths(*inputs.trellis()))


def _edit_distance(module: ModuleType, inputs: _Inputs) -> list[Tensor]:
    hypotheses, references = inputs.labels(_T, classes=4), inputs.labels(_U, classes=4)
    return [module.distances(hypotheses, references, inputs.frames, inputs.label_counts)]


_CASES: dict[str, Callable[[ModuleType, _Inputs], list[Tensor]]] = {
    "softmax": _softmax,
    "ctc": _ctc,
    "rnnt": _rnnt,
    "full_sum": _full_sum,
    "viterbi": _viterbi,
    "edit_distance": _edit_distance,
}
