import pytest
import torch

from runtime.kernels import backend_for, ctc_loss


def torch_ctc(logits, targets, input_lengths, target_lengths, blank=0):
    log_probs = logits.log_softmax(-1).transpose(0, 1)
    return torch.nn.functional.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, reduction="none")


def loss_and_gradient(function, logits, *arguments):
    logits = logits.detach().requires_grad_()
    losses = function(logits, *arguments)
    losses.backward(torch.linspace(0.5, 1, len(losses), dtype=losses.dtype))
    return losses.detach().double(), logits.grad.double()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("seed", range(12))
def test_equals_float64_torch_with_any_blank(seed, dtype):
    torch.manual_seed(seed)
    classes = 3 + 5 * seed
    blank = [0, classes - 1, 1][seed % 3]
    logits = torch.randn(5, 50, classes) * (1 + 3 * seed)
    targets = (blank + torch.randint(1, classes, (5, 20))) % classes
    arguments = targets, torch.randint(40, 51, (5,)), torch.tensor([0, 1, 7, 19, 20]), blank
    expected = loss_and_gradient(torch_ctc, logits.double(), *arguments)
    torch.testing.assert_close(
        loss_and_gradient(ctc_loss, logits.to(dtype), *arguments), expected, atol=1e-4, rtol=1e-6
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_impossible_alignment_has_infinite_loss_and_no_gradient(dtype):
    logits = torch.randn(3, 3, 4, dtype=dtype)
    losses, gradient = loss_and_gradient(ctc_loss, logits, torch.tensor([[1, 1]] * 3), [2, 3, 0], [2, 2, 1])
    assert losses.isposinf().tolist() == [True, False, True]
    assert (gradient != 0).flatten(1).any(1).tolist() == [False, True, False]


def test_the_cpu_runs_numba():
    assert backend_for("ctc", "cpu") == "numba"
