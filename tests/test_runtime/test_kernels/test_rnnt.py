import itertools

import pytest
import torch

from runtime.kernels import lean_rnnt_loss, rnnt_loss


def enumerated(logits, targets, frames, blank, monotonic):
    """The loss of one sequence, as a sum over every way to place its labels among the blanks."""
    log_probs = logits.log_softmax(-1)
    steps = frames if monotonic else frames + len(targets)
    paths = []
    for label_steps in itertools.combinations(range(steps if monotonic else steps - 1), len(targets)):
        t = u = score = 0
        for step in range(steps):
            emits = step in label_steps
            score = score + log_probs[t, u, targets[u] if emits else blank]
            t, u = t + (monotonic or not emits), u + emits
        paths.append(score)
    return -torch.stack(paths).logsumexp(0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("monotonic", [False, True])
def test_equals_the_sum_over_all_paths(monotonic, dtype):
    torch.manual_seed(0)
    logits = (3 * torch.randn(4, 5, 4, 6, dtype=torch.float64)).requires_grad_()
    targets, frames, counts = torch.randint(5, (4, 3)), [5, 3, 1, 4], [3, 3, 1, 0]
    expected = torch.stack([enumerated(logits[b], targets[b, : counts[b]], frames[b], 5, monotonic) for b in range(4)])
    losses = rnnt_loss(logits.to(dtype), targets, frames, counts, 5, monotonic=monotonic)
    torch.testing.assert_close(losses, expected.to(dtype))
    gradients = [torch.autograd.grad(each.sum(), logits)[0].to(dtype) for each in (losses, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("chunk_cells", [1, 12, 70, 1000])
@pytest.mark.parametrize("monotonic", [False, True])
def test_the_lean_loss_equals_the_plain_one(monotonic, chunk_cells):
    torch.manual_seed(0)
    output = torch.nn.Linear(8, 6)
    encoded, predicted = torch.randn(4, 7, 8, requires_grad=True), torch.randn(4, 5, 8, requires_grad=True)
    rest = torch.randint(5, (4, 4)), [7, 2, 0, 5], [2, 4, 0, 3], 5

    def joint(frames, positions):
        return output((frames + positions).tanh())

    expected = rnnt_loss(joint(encoded[:, :, None], predicted[:, None]), *rest, monotonic=monotonic)
    losses = lean_rnnt_loss(encoded, predicted, joint, *rest, monotonic=monotonic, chunk_cells=chunk_cells)
    torch.testing.assert_close(losses, expected)
    leaves = [encoded, predicted, *output.parameters()]
    torch.testing.assert_close(torch.autograd.grad(losses.sum(), leaves), torch.autograd.grad(expected.sum(), leaves))
