"""The LSTM decoder."""

import torch
from torch import Tensor, nn

from runtime import specs
from runtime.kernels.lstm import run_on_cudnn
from runtime.models.dropout import Dropout


class LstmDecoder(nn.Module):
    def __init__(self, spec: specs.LstmDecoder, num_classes: int) -> None:
        super().__init__()
        self.output_dim = spec.dim
        self.embedding = nn.Embedding(num_classes, spec.dim)
        between_layers = spec.dropout if spec.layers > 1 else 0.0
        self.lstm = nn.LSTM(spec.dim, spec.dim, spec.layers, batch_first=True, dropout=between_layers)
        self.dropout = Dropout(spec.dropout)

    def forward(self, inputs: Tensor) -> Tensor:
        embedded = self.dropout(self.embedding(inputs))  # [B, U, dim]
        return self.dropout(run_on_cudnn(self.lstm, embedded) if embedded.is_cuda else self.lstm(embedded)[0])

    def initial_state(self, rows: int) -> Tensor:
        """[N, 2, layers, dim]: the outputs and the cells."""
        return self.embedding.weight.new_zeros(rows, 2, self.lstm.num_layers, self.output_dim)

    def step(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cells = state.permute(1, 2, 0, 3).contiguous()
        with torch.autocast(inputs.device.type, enabled=False):  # it would copy all weights for each label
            output, next_state = self.lstm(self.embedding(inputs)[:, None], (hidden, cells))
        return output[:, 0], torch.stack(next_state).permute(2, 0, 1, 3)
