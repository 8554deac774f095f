"""What every loss must cope with."""

import functools

import pytest
import torch

from runtime.kernels import ctc_loss, rnnt_loss
from tests.test_runtime.test_kernels.support import assert_same, ctc_by_automata, loss_and_gradient

TARGETS, FRAMES, COUNTS = torch.tensor([[1, 2], [3, 3]]), [3, 1], [2, 0]


def transducer(logits, targets, *rest, **options):
    positions = torch.arange(targets.shape[-1] + 1).to(logits)[:, None]
    return rnnt_loss(logits[:, :, None].repeat(1, 1, len(positions), 1) * 2**positions, targets, *rest, **options)


LOSSES = {
    "ctc": ctc_loss,
    "rnnt": transducer,
    "monotonic": functools.partial(transducer, monotonic=True),
    "full_sum": ctc_by_automata,
}


@pytest.fixture(params=LOSSES)
def loss(request):
    return LOSSES[request.param]


def run(loss, logits, targets=TARGETS, frames=FRAMES, counts=COUNTS):
    return loss_and_gradient(loss, logits, targets, frames, counts)


def test_padding_may_hold_anything_in_tensors_of_any_layout(device, loss):
    logits = torch.randn(2, 3, 4)
    expected = run(loss, logits.double())
    logits[1, 1], logits[1, 2] = torch.nan, torch.inf
    strided = logits.to(device).permute(2, 1, 0).contiguous().permute(2, 1, 0)
    targets = torch.tensor([[1, -7], [2, 10**6]], dtype=torch.int32).T

    losses, gradient = run(
        loss, strided, targets, torch.tensor([3, 9, 1])[::2], torch.tensor(COUNTS, dtype=torch.uint8)
    )

    assert_same((losses, gradient), expected)
    assert not gradient[1, 1:].any()


def test_a_transducers_unused_positions_may_hold_anything(device):
    logits = torch.randn(2, 3, 3, 4)
    expected = run(rnnt_loss, logits.double())
    logits[1, :, 1:] = torch.nan
    assert_same(run(rnnt_loss, logits.to(device).transpose(1, 2).contiguous().transpose(1, 2)), expected)


def test_one_frame_and_no_targets_is_one_blank(device, loss):
    logits = torch.randn(1, 1, 4)
    assert_same(loss(logits.to(device), torch.zeros(1, 0, dtype=int), [1], [0]), -logits[:, 0].log_softmax(-1)[:, 0])


def test_no_frames_fit_only_no_targets(device, loss):
    losses, _ = run(loss, torch.zeros(2, 0, 4, device=device), frames=[0, 0])
    assert losses.tolist() == [torch.inf, 0]


def test_an_empty_batch(device, loss):
    losses, gradient = run(loss, torch.zeros(0, 3, 4, device=device), TARGETS[:0], [], [])
    assert (losses.shape, gradient.shape) == ((0,), (0, 3, 4))


def test_minus_infinity_rules_out_paths(device, loss):
    logits = torch.randn(2, 3, 4)
    logits[0, 0, 0 if loss is not transducer else 1] = logits[:, :, 3] = -1e4
    expected = run(loss, logits.double())
    assert_same(run(loss, logits.masked_fill(logits == -1e4, -torch.inf).to(device)), expected)


@pytest.mark.parametrize("ruled_out", [(0, slice(None), 2), (0, 1)], ids=["a target", "a whole frame"])
def test_an_impossible_alignment_has_infinite_loss_and_no_gradient(device, loss, ruled_out):
    logits = torch.randn(2, 3, 4)
    expected_losses, expected_gradient = run(loss, logits.double())
    logits[ruled_out] = -torch.inf

    losses, gradient = run(loss, logits.to(device))

    assert losses[0].isposinf() and not gradient[0].any()
    assert_same((losses[1], gradient[1]), (expected_losses[1], expected_gradient[1]))


@pytest.mark.parametrize("value", [torch.nan, -torch.nan, torch.inf])
def test_a_broken_logit_makes_its_own_loss_nan(fast_device, loss, value):
    logits = torch.randn(2, 3, 4, device=fast_device)
    logits[0, 1, 3] = value
    assert loss(logits, TARGETS, FRAMES, COUNTS).isnan().tolist() == [True, False]


def test_a_large_offset_costs_no_precision(device):
    logits = torch.randn(2, 3, 4) + 1e5
    assert_same(run(ctc_loss, logits.to(device)), run(ctc_loss, logits.double()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("loss", [ctc_loss, transducer])
def test_half_precision_is_summed_in_full(device, loss, dtype):
    logits = torch.randn(2, 3, 4).to(device, dtype)
    with torch.autocast(device.type, dtype):
        assert loss(logits[1:], TARGETS[1:], [1], [0]).dtype == torch.float32
    (losses, gradient), expected = run(loss, logits), run(loss, logits.double())
    assert_same(losses, expected[0])
    assert_same(gradient, expected[1], 4 * torch.finfo(dtype).eps)


def test_a_second_backward_pass_gives_the_same(fast_device, loss):
    logits = torch.randn(2, 3, 4, device=fast_device, requires_grad=True)
    total = 3 * loss(logits, TARGETS, FRAMES, COUNTS).sum()
    assert torch.equal(*(torch.autograd.grad(total, logits, retain_graph=True)[0] for _ in range(2)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"frames": [4, 1]}, r"input_lengths\[0\] is 4, but must be from 0 to 3"),
        ({"frames": [3, -1]}, r"input_lengths\[1\] is -1"),
        ({"frames": [3]}, r"input_lengths must have shape \[2\]"),
        ({"frames": [3.0, 1.0]}, "input_lengths must be integers"),
        ({"counts": [3, 0]}, r"target_lengths\[0\] is 3"),
        ({"counts": [2, -1]}, r"target_lengths\[1\] is -1"),
        ({"targets": TARGETS + 2}, "is 4, but must be from 0 to 3"),
        ({"targets": -TARGETS}, "is -1, but must be from 0"),
        ({"targets": TARGETS - 1}, "the blank, 0"),
        ({"targets": TARGETS[0]}, "targets must be padded"),
    ],
)
def test_bad_lengths_and_labels_are_refused(loss, change, message):
    with pytest.raises(ValueError, match=message):
        run(loss, torch.randn(2, 3, 4), **change)


@pytest.mark.parametrize("blank", [-1, 4])
def test_a_blank_outside_the_classes_is_refused(loss, blank):
    with pytest.raises(ValueError, match=f"is {blank}, but must be from 0"):
        loss(torch.randn(2, 3, 4), TARGETS, FRAMES, COUNTS, blank)
