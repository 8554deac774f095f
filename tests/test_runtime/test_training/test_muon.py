import copy

import pytest
import torch
from torch import nn

from runtime import specs
from runtime.testing import check_optimizer
from runtime.training.muon import orthogonalize
from runtime.training.optimizers import build_optimizer, set_rate


def test_it_keeps_the_contract():
    check_optimizer(specs.Muon())


@pytest.mark.parametrize("shape", [(3, 8, 40), (2, 40, 8), (1, 2, 5)])
def test_singular_values_come_near_one_and_the_vectors_stay(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-4
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_that_basis = left.mT @ orthogonalize(matrices, 5) @ right.mT
    values = in_that_basis.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(in_that_basis, values.diag_embed(), atol=1e-4, rtol=0)
    assert values.min() > 0.6 and values.max() < 1.25


def test_a_gradient_of_zero_moves_nothing():
    assert not orthogonalize(torch.zeros(1, 3, 4), 5).any()


def test_matrices_move_as_under_torchs_muon_and_the_rest_as_under_adamw():
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Linear(8, 24), nn.Linear(8, 24), nn.Linear(24, 8), nn.Embedding(5, 8)])
    ours.append(nn.Conv1d(8, 8, 3, groups=8))
    theirs, start = copy.deepcopy(ours), copy.deepcopy(ours)
    optimizer = build_optimizer(specs.Muon(), ours)
    set_rate(optimizer, 0.01)
    matrices = [layer.weight for layer in theirs[:3]]
    spared = [theirs[3].weight, *(layer.bias for layer in [*theirs[:3], theirs[4]])]
    groups = [{"params": [theirs[4].weight]}, {"params": spared, "weight_decay": 0}]
    peers = [
        torch.optim.Muon(matrices, 0.01, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, 0.01, betas=(0.9, 0.98), weight_decay=0.05),
    ]
    for _ in range(5):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for each in [optimizer, *peers]:
            each.step()
    for one, other, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        tolerance = 0.03 if any(other is matrix for matrix in matrices) else 1e-4  # torch's iterates in bfloat16
        assert (one - other).norm() < tolerance * (other - first).norm()
