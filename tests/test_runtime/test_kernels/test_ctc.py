import itertools

import pytest
import torch

from runtime.kernels import ctc_loss
from tests.test_runtime.test_kernels.support import (
    SEEDS,
    assert_same,
    collapsed,
    ctc_by_automata,
    loss_and_gradient,
    torch_ctc,
)


@pytest.mark.parametrize("targets", [[1], [1, 1], [0, 1]])
def test_equals_the_sum_over_all_paths(device, targets):
    def enumerated(logits):
        log_probs = logits[0].log_softmax(-1)
        found = [path for path in itertools.product(range(3), repeat=4) if collapsed(path, blank=2) == targets]
        return -torch.stack([log_probs[range(4), path].sum() for path in found]).logsumexp(0)[None]

    logits = 2 * torch.randn(1, 4, 3)
    actual = loss_and_gradient(ctc_loss, logits.to(device), torch.tensor([targets]), [4], [len(targets)], blank=2)
    assert_same(actual, loss_and_gradient(enumerated, logits.double()))


@pytest.mark.parametrize("loss", [ctc_loss, ctc_by_automata])
@pytest.mark.parametrize("seed", SEEDS)
def test_equals_float64_torch_with_any_blank(device, loss, seed):
    torch.manual_seed(seed)
    classes, labels = 3 + 5 * seed, 3 + 4 * seed
    blank = [classes - 1, 0, 1][seed % 3]
    logits = torch.randn(3, 2 * labels, classes) * (1 + 3 * seed)
    targets = (blank + torch.randint(1, classes, (3, labels))) % classes
    arguments = targets, [labels, 2 * labels, 1], [labels // 2, labels, seed % 2], blank
    expected = loss_and_gradient(torch_ctc, logits.double(), *arguments)
    assert_same(loss_and_gradient(loss, logits.to(device), *arguments), expected)


@pytest.mark.parametrize("output", ["uniform", "random", "all blank", "confidently wrong"])
def test_4000_frames_keep_their_precision(fast_device, output):
    targets = torch.randint(1, 11, (1, 200))
    logits = torch.randn(1, 4000, 12) * (output != "uniform")
    if output == "all blank":
        logits[..., 0] += 40
    if output == "confidently wrong":
        logits += 60 * torch.nn.functional.one_hot(torch.randint(12, (1, 4000)))
    expected = loss_and_gradient(torch_ctc, logits.double(), targets, [4000], [200])
    for loss in ctc_loss, ctc_by_automata:
        assert_same(loss_and_gradient(loss, logits.to(fast_device), targets, [4000], [200]), expected, 5e-4)


def test_more_classes_than_fit_into_a_block(device):
    logits, arguments = 5 * torch.randn(1, 3, 4500), (torch.tensor([[4499, 7]]), [3], [2])
    expected = loss_and_gradient(torch_ctc, logits.double(), *arguments)
    assert_same(loss_and_gradient(ctc_loss, logits.to(device), *arguments), expected)


def test_a_repeated_label_needs_a_frame_for_the_blank(device):
    losses = ctc_loss(torch.randn(2, 3, 4, device=device), torch.tensor([[1, 1]] * 2), [2, 3], [2, 2])
    assert losses.isposinf().tolist() == [True, False]
