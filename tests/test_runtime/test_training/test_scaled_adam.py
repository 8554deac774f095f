import math

import pytest
import torch

from runtime import specs
from runtime.testing import check_optimizer, check_schedule
from runtime.training.protocols import Moment
from runtime.training.scaled_adam import ScaledAdam
from runtime.training.schedules import Eden


def test_the_contracts():
    check_optimizer(specs.ScaledAdam(), rate=0.045)
    check_schedule(specs.Eden())
    check_schedule(specs.Eden(warmup_steps=0))


def by_the_paper(weight, gradients, rate):
    m = v = n = w = 0
    for t, g in enumerate(gradients, 1):
        h = (g * weight).sum()
        m, v, n, w = 0.9 * m + 0.1 * g, 0.98 * v + 0.02 * g**2, 0.9 * n + 0.1 * h, 0.98 * w + 0.02 * h**2
        corrected = rate * math.sqrt(1 - 0.98**t) / (1 - 0.9**t)
        if weight.numel() == 1:
            weight = weight - 0.1 * corrected * m / (v.sqrt() + 1e-8)
        else:
            rms = weight.square().mean().sqrt()
            weight = weight - corrected * (rms * m / (v.sqrt() + 1e-8) + 0.1 * weight * n / (w.sqrt() + 1e-8))
    return weight


def test_batched_updates_equal_the_papers_for_each_tensor_also_where_some_get_no_gradient():
    torch.manual_seed(0)
    shapes = [(3, 4), (5,), (3, 4), (), (3, 4), (1,), (2, 1, 3), (5,)]
    starts = [(0.1 + 0.2 * i) * torch.randn(shape, dtype=torch.float64) for i, shape in enumerate(shapes)]
    weights, seen = [start.clone().requires_grad_() for start in starts], [[] for _ in shapes]
    optimizer = ScaledAdam(specs.ScaledAdam(), [{"params": weights, "lr": 0.04}])
    for _ in range(12):
        for weight, gradients in zip(weights, seen, strict=True):
            weight.grad = torch.randn_like(weight) if torch.rand(()) < 0.8 else None
            gradients += [] if weight.grad is None else [weight.grad.clone()]
        optimizer.step()
    for weight, start, gradients in zip(weights, starts, seen, strict=True):
        torch.testing.assert_close(weight.detach(), by_the_paper(start, gradients, 0.04))


def test_weights_may_have_their_channels_last():
    start, gradient = torch.randn(2, 4, 3, 2, 2).double()
    weight = start.clone(memory_format=torch.channels_last).requires_grad_()
    weight.grad = gradient.clone(memory_format=torch.channels_last)
    ScaledAdam(specs.ScaledAdam(), [{"params": [weight], "lr": 0.04}]).step()
    torch.testing.assert_close(weight.detach(), by_the_paper(start, [gradient], 0.04))


def test_a_tensor_of_zeros_gets_going_and_a_large_one_does_not_explode():
    zeros, pushed = torch.zeros(4, requires_grad=True), torch.ones(4, requires_grad=True)
    optimizer = ScaledAdam(specs.ScaledAdam(), [{"params": [zeros, pushed], "lr": 0.045}])
    for _ in range(300):
        optimizer.zero_grad()
        ((zeros - 0.5).square().sum() - pushed.sum()).backward()
        optimizer.step()
    assert zeros.tolist() == pytest.approx([0.5] * 4, abs=0.03) and pushed.max() < 3 + 300 * 0.045 * 3


@pytest.mark.parametrize(
    ("epoch", "updates", "share"), [(1, 0, 0.5), (1, 250, 0.7498), (1, 7500, 2**-0.25), (8, 15000, 5**-0.5)]
)
def test_eden(epoch, updates, share):
    at = Moment(epoch=epoch, epochs=9, updates=updates, progress=0, history={})
    assert Eden(specs.Eden())(at) == pytest.approx(0.045 * share, rel=1e-4)
