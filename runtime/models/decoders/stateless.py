"""A decoder that sees only the last few labels (Ghodsi et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.dropout import Dropout


class StatelessDecoder(nn.Module):
    def __init__(self, spec: specs.StatelessDecoder, num_classes: int) -> None:
        super().__init__()
        self.context, self.start, self.output_dim = spec.context, num_classes - 1, spec.dim
        self.embedding = nn.Embedding(num_classes, spec.dim)
        self.mix = nn.Sequential(Dropout(spec.dropout), nn.Linear(spec.context * spec.dim, spec.dim), nn.ReLU())

    def forward(self, inputs: Tensor) -> Tensor:
        """[B, U] to [B, U, output_dim]."""
        windows = F.pad(inputs, (self.context - 1, 0), value=self.start).unfold(1, self.context, 1)
        return self.mix(self.embedding(windows).flatten(2))

    def initial_state(self, rows: int) -> Tensor:
        return torch.full((rows, self.context), self.start, device=self.embedding.weight.device)

    def step(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """[N] to [N, output_dim], and the next state."""
        window = torch.cat([state[:, 1:], inputs[:, None]], dim=1)
        return self.mix(self.embedding(window).flatten(1)), window
