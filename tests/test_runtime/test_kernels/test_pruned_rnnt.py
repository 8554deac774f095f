import itertools

import pytest
import torch

from runtime.kernels import pruned_rnnt_loss, rnnt_loss
from runtime.kernels.backends import implementation
from runtime.kernels.rnnt.pruned import band_positions
from tests.test_runtime.test_kernels.support import INTERPRETED, assert_same

both_topologies = pytest.mark.parametrize("monotonic", [False, True])
BLANK = 5


class Case:
    """Random inputs. The joint network notes the label positions that it is given, which `predicted` carries."""

    def __init__(self, frames, counts, device="cpu"):
        self.frames, self.counts = frames, counts
        batch, length, width = len(frames), max(frames), max(counts) + 1
        self.targets = torch.randint(BLANK, (batch, width - 1))
        values = [2 * torch.randn(batch, size, BLANK + 1) for size in (length, width, length, width)]
        self.leaves = [each.to(device).requires_grad_() for each in values]

    def joint(self, encoded, predicted):
        self.positions = predicted[..., -1].detach().long().cpu()
        return 3 * (encoded + predicted[..., :-1]).tanh()

    def losses(self, **options):
        encoded, predicted, frame_logits, label_logits = self.leaves
        positions = torch.arange(predicted.shape[1]).to(predicted).expand(len(predicted), -1)
        predicted = torch.cat([predicted, positions[..., None]], 2)
        options = {"frame_logits": frame_logits, "label_logits": label_logits} | options
        return pruned_rnnt_loss(
            encoded, predicted, self.joint, self.targets, self.frames, self.counts, BLANK, **options
        )

    def precise_leaves(self):
        return [leaf.detach().double().cpu().requires_grad_() for leaf in self.leaves]


def paths(length, count, monotonic):
    """Each alignment, as the (frame, position, whether it emits a label) of its steps."""
    steps = length if monotonic else length + count
    for label_steps in itertools.combinations(range(steps if monotonic else steps - 1), count):
        t, u, path = 0, 0, []
        for emits in (step in label_steps for step in range(steps)):
            path.append((t, u, emits))
            t, u = t + (monotonic or not emits), u + emits
        yield path


def enumerated(log_probs, case, monotonic, positions=None):
    """The sum over all alignments through `log_probs` [B, T, U + 1, V], or over those that keep to `positions`."""
    losses = []
    for b, (length, count) in enumerate(zip(case.frames, case.counts, strict=True)):
        scores = [
            sum(log_probs[b, t, u, case.targets[b, u] if emits else BLANK] for t, u, emits in path)
            for path in paths(length, count, monotonic)
            if positions is None or all(u in positions[b, t] for t, u, _ in path)
        ]
        losses.append(-torch.stack(scores).logsumexp(0))
    return torch.stack(losses)


def with_gradients(losses, leaves):
    total = sum((weight * torch.linspace(0.5, 1, len(x)).to(x) * x).sum() for weight, x in enumerate(losses, 1))
    return *losses, *torch.autograd.grad(total, leaves)


@both_topologies
@pytest.mark.parametrize("band", [2] if INTERPRETED else [2, 3])
def test_equals_the_sum_over_the_paths_within_the_band(device, monotonic, band):
    case = Case([5, 3, 2], [4, 1, 0], device)
    leaves = encoded, predicted, am, lm = case.precise_leaves()
    for leaf in case.leaves[::2]:
        leaf.data[1, 3:] = torch.nan  # padding
    for leaf in case.leaves[1::2]:
        leaf.data[2, 1:] = torch.nan

    found = with_gradients(case.losses(band=band, monotonic=monotonic), case.leaves)

    real = (3 * (encoded[:, :, None] + predicted[:, None]).tanh()).log_softmax(3)
    simple = 0.75 * (am[:, :, None] + lm[:, None]).log_softmax(3) + 0.25 * lm[:, None].log_softmax(3)
    expected = enumerated(real, case, monotonic, case.positions), enumerated(simple, case, monotonic)
    assert case.positions.shape == (3, 5, band)
    assert_same(found, with_gradients(expected, leaves))


@both_topologies
def test_a_band_as_wide_as_the_lattice_gives_the_exact_loss(fast_device, monotonic):
    case = Case([30, 12, 7], [8, 11, 0], fast_device)
    leaves = encoded, predicted, am, lm = case.precise_leaves()
    rest = case.targets, case.frames, case.counts, BLANK
    logits = 3 * (encoded[:, :, None] + predicted[:, None]).tanh(), am[:, :, None] + lm[:, None]
    expected = [rnnt_loss(each, *rest, monotonic=monotonic) for each in logits]
    found = case.losses(band=50, lm_scale=0, monotonic=monotonic)
    assert_same(with_gradients(found, case.leaves), with_gradients(expected, leaves))


@both_topologies
@pytest.mark.parametrize("band", [2, 3, 5])
def test_the_band_holds_an_alignment_whatever_the_posteriors(fast_device, monotonic, band):
    frames, counts = torch.randint(1, 13, (500,), device=fast_device), torch.randint(21, (500,), device=fast_device)
    posteriors = torch.rand(500, 12, 21, 2, device=fast_device) ** 20
    positions = band_positions(posteriors, frames, counts, band, monotonic)
    scores = torch.full_like(posteriors, -torch.inf).scatter(2, positions[..., None].expand(-1, -1, -1, 2), 0)
    losses = implementation("rnnt", scores).loss(scores, frames, counts, monotonic)
    assert torch.equal(losses.isfinite(), counts <= frames * (1 if monotonic else band - 1))


@both_topologies
def test_the_band_follows_a_sharp_alignment(fast_device, monotonic):
    """All labels come early in one utterance and late in the other. Both joint networks are the same here."""
    targets, spoken = torch.arange(1, 21).repeat(2, 1), torch.stack([torch.arange(20), 59 + 2 * torch.arange(20)])
    am, lm = torch.randn(2, 100, 21), torch.randn(2, 21, 21)
    am[..., 0] += 30
    am[torch.arange(2)[:, None], spoken, targets] += 30
    lm[:, torch.arange(20), targets[0]] += 15
    am, lm, rest = am.to(fast_device), lm.to(fast_device), (targets, [100, 100], [20, 20])
    options = {"frame_logits": am, "label_logits": lm, "band": 3, "lm_scale": 0, "monotonic": monotonic}
    exact = rnnt_loss(am[:, :, None] + lm[:, None], *rest, monotonic=monotonic)
    assert_same(pruned_rnnt_loss(am, lm, torch.add, *rest, **options).pruned, exact, 1e-3)


@both_topologies
def test_sequences_without_an_alignment_have_an_infinite_loss_and_no_gradient(device, monotonic):
    case = Case([2, 0, 0, 3], [5, 1, 0, 1], device)
    pruned = case.losses(band=3, monotonic=monotonic).pruned
    assert pruned.isposinf().tolist() == [True, True, False, False]
    for gradient in torch.autograd.grad(pruned.sum(), case.leaves[:2]):
        assert not gradient[:3].any() and gradient[3].any() and gradient.isfinite().all()


def test_simple_logits_that_contradict_each_other_stay_finite(device):
    case = Case([3], [2], device)
    case.leaves[2].data[..., 0] += 300
    case.leaves[3].data[..., 1] += 300
    assert all(each.isfinite().all() for each in with_gradients(case.losses(), case.leaves))


def test_the_losses_are_the_same_in_every_mode(device):
    case = Case([3], [2], device)
    expected = case.losses(band=2)
    for mode in torch.no_grad(), torch.inference_mode(), torch.autocast(device.type):
        with mode:
            assert_same(case.losses(band=2), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"band": 1}, "band is 1, but must be at least 2"),
        ({"lm_scale": 1}, "lm_scale is 1"),
        ({"label_logits": torch.zeros(1, 2, 6)}, r"label_logits must have shape \[1, 3, 6\], not \[1, 2, 6\]"),
        ({"frame_logits": torch.zeros(1, 4, 7), "label_logits": torch.zeros(1, 3, 7)}, "joint gives 6 classes"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Case([4], [2]).losses(**options)
