"""The bidirectional LSTM encoder."""

import itertools
from collections.abc import Sequence

from torch import Tensor, nn

from runtime import specs
from runtime.kernels import MaskedLstm
from runtime.models.dropout import Dropout
from runtime.models.encoders.subsampling import Subsampling


class Blstm(nn.Module):
    def __init__(self, spec: specs.Blstm, input_dim: int, intermediate_layers: Sequence[int] = ()) -> None:
        super().__init__()
        self.subsampling = Subsampling(spec.subsampling, input_dim, spec.dim)
        # An LSTM shows only its last layer, so the stack is cut after each intermediate one.
        first, *later = (end - begin for begin, end in itertools.pairwise([0, *intermediate_layers, spec.layers]))
        self.lstm = MaskedLstm(self.subsampling.output_dim, spec.dim, first, dropout=spec.dropout)
        self.later_lstms = nn.ModuleList(MaskedLstm(2 * spec.dim, spec.dim, n, dropout=spec.dropout) for n in later)
        self.dropout = Dropout(spec.dropout)
        self.stride = self.subsampling.stride
        self.output_dim = 2 * spec.dim

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs, lengths = self.layer_outputs(features, lengths)
        return outputs[-1], lengths

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        """The output of each intermediate layer, counting from 1, and then that of the last."""
        x, lengths = self.subsampling(features, lengths)
        outputs = []
        for lstm in (self.lstm, *self.later_lstms):
            x = self.dropout(lstm(x, lengths))
            outputs.append(x)
        return outputs, lengths
