"""A trial of a decoder. One whose `step` is at fault would otherwise search with wrong scores, unnoticed."""

from collections.abc import Callable

import torch
from torch import Tensor

from runtime.search.label_scorers import Network
from runtime.search.labels import with_start
from runtime.search.state import State, put, take
from runtime.specs import SpecError

_ROWS, _LABELS = 7, 4
_TOLERANCE = 0.02  # of the largest output; well above the rounding of a GPU's faster matrix products


@torch.no_grad()
def check_steps(
    forward: Callable[[Tensor], Tensor],
    initial_state: Callable[[int], State],
    step: Callable[[Tensor, State], tuple[Tensor, State]],
    num_classes: int,
    device: torch.device,
    name: str,
) -> None:
    """Refuse a decoder unless stepping gives what `forward` does, for hypotheses of equal and of different lengths."""
    network = Network(initial_state, step, num_classes - 1, device)
    labels = torch.randint(num_classes - 1, (_ROWS, _LABELS), generator=torch.Generator().manual_seed(0)).to(device)
    expected = forward(with_start(labels, num_classes))
    together = torch.ones_like(labels, dtype=torch.bool)
    if not _agrees(network, labels, expected, together):
        raise SpecError(
            f"The decoder of {name} gives other outputs with step than with forward. "
            "Both must compute the same, and forward must not look at later labels."
        )
    if not _agrees(network, labels, expected, together.triu()):
        raise SpecError(
            f"The decoder of {name} fails when its hypotheses differ in length. A search pads a state that grows with "
            "zeros at its end, so keep each hypothesis's length in the state. See Merope's docs/parts.md."
        )


def _agrees(network: Network, labels: Tensor, expected: Tensor, moves: Tensor) -> bool:
    """`moves` [N, U] says which rows gain a label in each step. `expected` is [N, U+1, D]."""
    state, lengths = network.start(len(labels)), torch.zeros_like(labels[:, 0])
    everyone = torch.arange(len(labels), device=labels.device)
    for moving in moves.T:
        rows = everyone[moving]
        state = put(state, rows, network.advance(take(state, rows), labels[rows, lengths[rows]]))
        lengths[rows] += 1
        if (network.output(state) - expected[everyone, lengths]).abs().max() > _TOLERANCE * expected.abs().max():
            return False
    return True
