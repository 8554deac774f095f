"""The bidirectional LSTM encoder."""

from torch import Tensor, nn

from runtime import specs
from runtime.kernels import MaskedLstm
from runtime.models.dropout import Dropout
from runtime.models.subsampling import Subsampling


class Blstm(nn.Module):
    def __init__(self, spec: specs.Blstm, input_dim: int) -> None:
        super().__init__()
        self.subsampling = Subsampling(spec.subsampling, input_dim, spec.dim)
        between_layers = spec.dropout if spec.layers > 1 else 0.0
        self.lstm = MaskedLstm(self.subsampling.output_dim, spec.dim, spec.layers, dropout=between_layers)
        self.dropout = Dropout(spec.dropout)
        self.stride = self.subsampling.stride
        self.output_dim = 2 * spec.dim

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x, lengths = self.subsampling(features, lengths)
        return self.dropout(self.lstm(x, lengths)), lengths
