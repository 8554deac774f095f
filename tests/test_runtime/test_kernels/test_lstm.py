import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from runtime.kernels import MaskedLstm
from tests.test_runtime.test_kernels.support import assert_same


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("layers", [1, 3])
def test_equals_packed_torch(fast_device, layers, bidirectional):
    ours = MaskedLstm(5, 7, layers, bidirectional).to(fast_device)
    theirs = torch.nn.LSTM(5, 7, layers, bidirectional=bidirectional).to(fast_device)
    theirs.load_state_dict(ours.state_dict())
    lengths = torch.tensor([4, 9, 1, 6])
    x = torch.randn(4, 10, 5)
    x[torch.arange(10) >= lengths[:, None]] = torch.nan
    x = x.to(fast_device).requires_grad_()

    packed = theirs(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))[0]
    expected = pad_packed_sequence(packed, batch_first=True, total_length=10)[0]
    output = ours(x, lengths)

    assert_same(output, expected, 1e-5)
    weights = torch.randn_like(expected)
    assert_same(
        torch.autograd.grad(output, [x, *ours.parameters()], weights),
        torch.autograd.grad(expected, [x, *theirs.parameters()], weights),
        1e-5,
    )


def test_the_path_for_cudnn_gives_the_same():
    lstm, x, lengths = MaskedLstm(3, 4, 2), torch.randn(3, 6, 3), torch.tensor([2, 5, 0])
    assert_same(lstm._run_packed(x, lengths)[:2], lstm(x, lengths)[:2], 1e-6)


def test_an_empty_sequence_is_all_padding(fast_device):
    lstm = MaskedLstm(3, 4).to(fast_device)
    output = lstm(torch.randn(2, 5, 3, device=fast_device), torch.tensor([0, 5]))
    assert output.flatten(1).any(1).tolist() == [False, True]
    assert lstm(torch.randn(2, 0, 3, device=fast_device), torch.tensor([0, 0])).shape == (2, 0, 8)


def test_dropout_acts_between_layers_and_only_in_training():
    x, lengths = torch.randn(2, 5, 3), torch.tensor([5, 3])
    shallow, deep = MaskedLstm(3, 4, 1, dropout=0.5), MaskedLstm(3, 4, 2, dropout=0.5)
    assert torch.equal(shallow(x, lengths), shallow(x, lengths))
    assert not torch.equal(deep(x, lengths), deep(x, lengths))
    assert torch.equal(deep.eval()(x, lengths), deep(x, lengths))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("input_is_cast", [False, True])
def test_trains_under_autocast(fast_device, dtype, input_is_cast):
    lstm, x, lengths = MaskedLstm(3, 4, 2).to(fast_device), torch.randn(2, 5, 3).to(fast_device), torch.tensor([5, 3])
    with torch.autocast(fast_device.type, dtype):
        output = lstm(x.to(dtype) if input_is_cast else x, lengths)
    output.sum().backward()
    assert_same(output, lstm(x, lengths), 0.02)
    assert all(parameter.grad.isfinite().all() for parameter in lstm.parameters())


def test_bad_shapes_are_refused():
    with pytest.raises(ValueError, match=r"lengths\[0\] is 6"):
        MaskedLstm(3, 4)(torch.randn(1, 5, 3), torch.tensor([6]))
    with pytest.raises(ValueError, match="2 features.*built for 3"):
        MaskedLstm(3, 4)(torch.randn(1, 5, 2), torch.tensor([5]))


def test_stays_finite_over_10000_adam_steps(fast_device):
    lstm, lengths = MaskedLstm(4, 4, bidirectional=False).to(fast_device), torch.tensor([5, 2])
    optimizer = torch.optim.Adam(lstm.parameters(), lr=0.01, fused=True)
    for x, target in 20 * torch.rand(10_000, 2, 2, 5, 4, device=fast_device) - 10:
        loss = torch.nn.functional.mse_loss(lstm(x, lengths), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss.isfinite() and all(parameter.isfinite().all() for parameter in lstm.parameters())
