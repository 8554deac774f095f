import itertools

import pytest
import torch

from runtime.kernels import lean_rnnt_loss, rnnt_loss
from tests.test_runtime.test_kernels.support import assert_same, loss_and_gradient

both_topologies = pytest.mark.parametrize("monotonic", [False, True])


def enumerated(logits, targets, frames, counts, blank, monotonic):
    """A sum over every way to place each sequence's labels among the blanks."""
    losses = []
    for log_probs, labels, length, count in zip(logits.log_softmax(-1), targets, frames, counts, strict=True):
        steps, paths = length if monotonic else length + count, []
        for label_steps in itertools.combinations(range(steps if monotonic else steps - 1), count):
            t = u = score = 0
            for step in range(steps):
                emits = step in label_steps
                score = score + log_probs[t, u, labels[u] if emits else blank]
                t, u = t + (monotonic or not emits), u + emits
            paths.append(score)
        losses.append(-torch.stack(paths).logsumexp(0))
    return torch.stack(losses)


class Joint(torch.nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Dropout(dropout), torch.nn.Linear(8, 6))
        self.most_cells = 0

    def forward(self, encoded, predicted):
        logits = self.layers(encoded + predicted)
        self.most_cells = max(self.most_cells, logits[..., 0].numel())
        return logits


@both_topologies
def test_equals_the_sum_over_all_paths(device, monotonic):
    logits, arguments = 3 * torch.randn(3, 4, 3, 6), (torch.randint(5, (3, 2)), [4, 1, 2], [2, 1, 0], 5)
    expected = loss_and_gradient(enumerated, logits.double(), *arguments, monotonic)
    assert_same(loss_and_gradient(rnnt_loss, logits.to(device), *arguments, monotonic=monotonic), expected)


@both_topologies
@pytest.mark.parametrize("seed", range(8))
def test_equals_float64(fast_device, monotonic, seed):
    torch.manual_seed(seed)
    labels, classes = 1 + 6 * seed, 2 + 9 * seed
    logits = torch.randn(4, 50, labels + 1, classes) * (1 + 4 * seed)
    arguments = torch.randint(1, classes, (4, labels)), torch.randint(51, (4,)), torch.randint(labels + 1, (4,))
    expected = loss_and_gradient(rnnt_loss, logits.double(), *arguments, monotonic=monotonic)
    assert_same(loss_and_gradient(rnnt_loss, logits.to(fast_device), *arguments, monotonic=monotonic), expected)


@both_topologies
def test_4000_frames_of_blanks_keep_their_precision(fast_device, monotonic):
    logits, arguments = torch.randn(1, 4000, 31, 4), (torch.randint(1, 4, (1, 30)), [4000], [30])
    logits[..., 0] += 40
    expected = loss_and_gradient(rnnt_loss, logits.double(), *arguments, monotonic=monotonic)
    assert_same(loss_and_gradient(rnnt_loss, logits.to(fast_device), *arguments, monotonic=monotonic), expected, 5e-4)


def test_only_the_standard_topology_fits_more_labels_than_frames(device):
    arguments = torch.randn(1, 1, 3, 4, device=device), torch.tensor([[1, 2]]), [1], [2]
    assert rnnt_loss(*arguments).isfinite()
    assert rnnt_loss(*arguments, monotonic=True).isposinf()


@both_topologies
@pytest.mark.parametrize("chunk_cells", [5, 12, 70, 1000])
def test_the_lean_loss_equals_the_plain_one_within_its_chunks(fast_device, monotonic, chunk_cells):
    joint = Joint().to(fast_device)
    encoded, predicted = (torch.randn(4, size, 8, device=fast_device, requires_grad=True) for size in (7, 5))
    leaves, rest = [encoded, predicted, *joint.parameters()], (torch.randint(5, (4, 4)), [7, 2, 0, 5], [2, 4, 0, 3], 5)
    expected = rnnt_loss(joint(encoded[:, :, None], predicted[:, None]), *rest, monotonic=monotonic)
    expected_gradients = torch.autograd.grad(expected.sum(), leaves)
    encoded.data[1, 2:] = predicted.data[0, 3:] = torch.nan  # padding
    joint.most_cells = 0

    losses = lean_rnnt_loss(encoded, predicted, joint, *rest, monotonic=monotonic, chunk_cells=chunk_cells)

    assert_same((losses, *torch.autograd.grad(losses.sum(), leaves)), (expected, *expected_gradients))
    assert joint.most_cells <= chunk_cells


def test_the_lean_loss_keeps_no_logits_for_the_backward_pass(fast_device):
    def joint(encoded, predicted):
        return (encoded + predicted).repeat(1, 1, 1, 100).tanh()

    encoded, predicted = (torch.randn(2, size, 2, device=fast_device, requires_grad=True) for size in (40, 10))
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.numel()) or tensor, lambda x: x):
        lean_rnnt_loss(encoded, predicted, joint, torch.ones(2, 9, dtype=int), [40, 40], [9, 9], chunk_cells=100)
    assert 0 < sum(kept) < 2 * 40 * 10 * 200 / 20


def peaky_lattice(device, frames=40, labels=9):
    """As from a trained model: a frame and a position agree on the next label only where that label is spoken."""
    targets = torch.arange(1, labels + 1).repeat(2, 1)
    encoded, predicted = torch.randn(2, frames, labels + 1), torch.randn(2, labels + 1, labels + 1)
    encoded[..., 0] += 30
    encoded[:, 2 + 4 * torch.arange(labels), targets[0]] += 20
    predicted[:, torch.arange(labels), targets[0]] += 20
    return encoded.to(device).requires_grad_(), predicted.to(device).requires_grad_(), targets


@both_topologies
def test_the_lean_loss_differentiates_only_the_cells_that_matter(fast_device, monotonic):
    *leaves, targets = peaky_lattice(fast_device)
    rest, cells = (targets, [40, 10], [9, 2]), []

    def joint(encoded, predicted):
        cells.append((encoded + predicted)[..., 0].numel())
        return encoded + predicted

    precise = [leaf.detach().double().cpu().requires_grad_() for leaf in leaves]
    expected = rnnt_loss(precise[0][:, :, None] + precise[1][:, None], *rest, monotonic=monotonic)
    losses = lean_rnnt_loss(*leaves, joint, *rest, monotonic=monotonic, chunk_cells=30)
    first_pass, cells[:] = sum(cells), []
    gradients = torch.autograd.grad(losses.sum(), leaves)

    assert_same((losses, *gradients), (expected, *torch.autograd.grad(expected.sum(), precise)), 1e-5)
    assert 0 < sum(cells) < first_pass / 2


def test_the_lean_loss_gives_a_zero_gradient_to_a_batch_without_alignments():
    joint, encoded, predicted = Joint(), torch.randn(1, 2, 8), torch.randn(1, 4, 8)
    loss = lean_rnnt_loss(encoded, predicted, joint, torch.ones(1, 3).long(), [2], [3], monotonic=True, chunk_cells=4)
    assert loss.isposinf()
    assert not any(each.any() for each in torch.autograd.grad(loss.sum(), list(joint.parameters())))


def test_the_lean_loss_drops_the_same_units_in_both_passes():
    joint = Joint(dropout=0.5).double()
    predicted = torch.randn(1, 2, 8, dtype=torch.float64)

    def loss(encoded):
        torch.manual_seed(1)
        return lean_rnnt_loss(encoded, predicted, joint, torch.tensor([[1]]), [3], [1], chunk_cells=2)

    assert torch.autograd.gradcheck(loss, torch.randn(1, 3, 8, dtype=torch.float64, requires_grad=True), fast_mode=True)


def test_logits_and_targets_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="logits has 2 label positions.*need 3"):
        rnnt_loss(torch.randn(1, 4, 2, 5), torch.tensor([[1, 2]]), [4], [2])
    with pytest.raises(ValueError, match=r"joint network must return logits of shape \[1, 1, 1\] \+ \[V\]"):
        lean_rnnt_loss(torch.randn(1, 4, 8), torch.randn(1, 2, 8), lambda x, y: x[0], torch.tensor([[1]]), [4], [1])


def test_under_autocast_the_lean_loss_reaches_the_weights_that_its_first_pass_has_cast(fast_device):
    joint = Joint().to(fast_device)
    encoded, predicted = (torch.randn(2, size, 8, device=fast_device) for size in (7, 5))
    rest = torch.randint(5, (2, 4)), [7, 5], [2, 4], 5
    expected = torch.autograd.grad(lean_rnnt_loss(encoded, predicted, joint, *rest).sum(), list(joint.parameters()))
    with torch.autocast(fast_device.type, torch.bfloat16):
        loss = lean_rnnt_loss(encoded, predicted, joint, *rest, chunk_cells=12).sum()
    assert_same(torch.autograd.grad(loss, list(joint.parameters())), expected, 0.1)
