"""Networks over the labels so far, for transducers and language models.

Each has two ways to compute the same thing: `forward` on whole sequences, for training, and `step` on one label, for
searching. A sequence's first input is class V, which stands for its start. States have one row for each sequence.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.base import zero_padding
from runtime.models.decoders.transformer import TransformerDecoder
from runtime.models.dropout import Dropout
from runtime.specs.decoders import Decoder


def build_decoder(spec: Decoder | specs.Ref, num_classes: int) -> Any:
    """A decoder of the user's own gets `num_classes`, and has `output_dim` and the three methods of ours."""
    match spec:
        case specs.StatelessDecoder():
            return StatelessDecoder(spec, num_classes)
        case specs.LstmDecoder():
            return LstmDecoder(spec, num_classes)
        case specs.TransformerDecoder():
            return TransformerDecoder(spec, num_classes)
    assert isinstance(spec, specs.Ref)
    decoder = spec.build(num_classes=num_classes)
    if absent := [name for name in ("output_dim", "initial_state", "step") if not hasattr(decoder, name)]:
        raise specs.SpecError(f"The decoder {spec.target} lacks {' and '.join(absent)}")
    return decoder


def with_start(targets: Tensor, num_classes: int) -> Tensor:
    """A decoder's inputs [B, U+1] for the labels [B, U]."""
    return F.pad(targets, (1, 0), value=num_classes - 1)


def label_losses(logits: Tensor, targets: Tensor, lengths: Tensor, smoothing: float = 0.0) -> Tensor:
    """[B, U+1]: the cross entropy of each label of `targets` [B, U] and of the end that follows; zero on padding."""
    wanted = F.pad(targets, (0, 1)).scatter(1, lengths[:, None], logits.shape[2] - 1)
    losses = F.cross_entropy(
        logits.flatten(0, 1).float(), wanted.flatten(), reduction="none", label_smoothing=smoothing
    )
    return zero_padding(losses.view(wanted.shape), lengths + 1)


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


class LstmDecoder(nn.Module):
    def __init__(self, spec: specs.LstmDecoder, num_classes: int) -> None:
        super().__init__()
        self.output_dim = spec.dim
        self.embedding = nn.Embedding(num_classes, spec.dim)
        between_layers = spec.dropout if spec.layers > 1 else 0.0
        self.lstm = nn.LSTM(spec.dim, spec.dim, spec.layers, batch_first=True, dropout=between_layers)
        self.dropout = Dropout(spec.dropout)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dropout(self.lstm(self.dropout(self.embedding(inputs)))[0])

    def initial_state(self, rows: int) -> Tensor:
        """[N, 2, layers, dim]: the outputs and the cells."""
        return self.embedding.weight.new_zeros(rows, 2, self.lstm.num_layers, self.output_dim)

    def step(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cells = state.permute(1, 2, 0, 3).contiguous()
        output, next_state = self.lstm(self.embedding(inputs)[:, None], (hidden, cells))
        return output[:, 0], torch.stack(next_state).permute(2, 0, 1, 3)
