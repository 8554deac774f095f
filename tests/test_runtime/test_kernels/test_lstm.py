import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from runtime.kernels import MaskedLstm


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("layers", [1, 3])
def test_equals_packed_torch(layers, bidirectional):
    torch.manual_seed(0)
    ours = MaskedLstm(5, 7, layers, bidirectional)
    theirs = torch.nn.LSTM(5, 7, layers, bidirectional=bidirectional)
    theirs.load_state_dict(ours.state_dict())
    lengths = torch.tensor([4, 9, 1, 6])
    x = torch.randn(4, 10, 5)
    x[torch.arange(10) >= lengths[:, None]] = torch.nan
    x.requires_grad_()

    packed = theirs(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))[0]
    expected = pad_packed_sequence(packed, batch_first=True, total_length=10)[0]
    output = ours(x, lengths)

    torch.testing.assert_close(output, expected)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(output, [x, *ours.parameters()], weights),
        torch.autograd.grad(expected, [x, *theirs.parameters()], weights),
    )
