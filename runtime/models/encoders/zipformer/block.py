"""A Zipformer block: about two Conformer blocks, whose three attention modules share one set of weights."""

import math
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.dropout import Dropout, StochasticDepth
from runtime.models.encoders.conformer import rotary_tables, rotate
from runtime.models.encoders.zipformer.layers import BiasNorm, Bypass, swoosh_l, swoosh_r
from runtime.padding import valid_mask
from runtime.precision import weights_cast_together

_OUTPUT_SCALE = 0.25  # no norm stands before a module, so each starts by adding little


class Positions(NamedTuple):
    """What all blocks of a stack know of its frames."""

    valid: Tensor  # [B, T]
    cos: Tensor  # [T, 1, 1, query_dim]
    sin: Tensor

    @classmethod
    def of(cls, x: Tensor, lengths: Tensor, query_dim: int) -> Self:
        return cls(valid_mask(lengths, x.shape[1]), *rotary_tables(x, query_dim))


class ZipformerBlock(nn.Module):
    def __init__(self, spec: specs.Zipformer, stack: int, first_share: float, skip_chance: float) -> None:
        super().__init__()
        dim, hidden, heads = spec.dims[stack], spec.feed_forward_dims[stack], spec.heads[stack]
        self.attention_weights = AttentionWeights(dim, heads, spec.query_dim, spec.attention_dropout)
        self.first_feed_forward = FeedForward(dim, math.ceil(hidden * 3 / 4), spec.dropout)
        self.nonlinear_attention = NonlinearAttention(dim)
        self.first_attention = SelfAttention(dim, heads, spec.value_dim)
        self.first_convolution = Convolution(dim, spec.kernels[stack])
        self.second_feed_forward = FeedForward(dim, hidden, spec.dropout)
        self.middle_bypass = Bypass(dim, first_share)
        self.second_attention = SelfAttention(dim, heads, spec.value_dim)
        self.second_convolution = Convolution(dim, spec.kernels[stack])
        self.third_feed_forward = FeedForward(dim, math.ceil(hidden * 5 / 4), spec.dropout)
        self.norm = BiasNorm(dim)
        self.bypass = Bypass(dim, first_share)
        self.stochastic_depth = StochasticDepth(skip_chance)

    def forward(self, inputs: Tensor, positions: Positions, least_share: Tensor) -> Tensor:
        """[B, T, dim] to the same."""
        with weights_cast_together(self, inputs.device):
            weights = self.attention_weights(inputs, positions)  # [B, heads, T, T]
            x = inputs + self.first_feed_forward(inputs)
            x = x + self.nonlinear_attention(x, weights[:, 0])
            x = x + self.first_attention(x, weights)
            x = x + self.first_convolution(x, positions.valid)
            x = x + self.second_feed_forward(x)
            x = self.middle_bypass(inputs, x, least_share)
            x = x + self.second_attention(x, weights)
            x = x + self.second_convolution(x, positions.valid)
            x = x + self.third_feed_forward(x)
        return self.bypass(inputs, self.norm(x), least_share, self.stochastic_depth(x))


def output_layer(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        for weight in layer.parameters():
            weight.mul_(_OUTPUT_SCALE)
    return layer


class AttentionWeights(nn.Module):
    def __init__(self, dim: int, heads: int, query_dim: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.query_dim = heads, query_dim
        self.query_key = nn.Linear(dim, 2 * heads * query_dim)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, positions: Positions) -> Tensor:
        """[B, heads, T, T], zero for the keys that are padding."""
        projected = self.query_key(x).unflatten(2, (2, self.heads, self.query_dim))  # [B, T, 2, heads, D]
        query, key = rotate(projected, positions.cos, positions.sin).permute(2, 0, 3, 1, 4)  # each [B, heads, T, D]
        scores = (query / math.sqrt(self.query_dim)) @ key.transpose(2, 3)
        hidden_keys = torch.where(positions.valid, 0.0, -math.inf)[:, None, None, :]
        weights = scores.add_(hidden_keys).softmax(dim=3, dtype=scores.dtype)  # autocast would widen them
        return self.dropout(weights)


class SelfAttention(nn.Module):
    def __init__(self, dim: int, heads: int, value_dim: int) -> None:
        super().__init__()
        self.heads = heads
        self.value = nn.Linear(dim, heads * value_dim)
        self.output = output_layer(heads * value_dim, dim)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        values = self.value(x).unflatten(2, (self.heads, -1)).transpose(1, 2)  # [B, heads, T, value_dim]
        attended = (weights @ values).transpose(1, 2)  # [B, T, heads, value_dim]
        return self.output(attended.flatten(2))


class NonlinearAttention(nn.Module):
    """linear(A * attention(tanh(B) * C)), with the weights [B, T, T] of one head."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        hidden = math.ceil(dim * 3 / 4)
        self.projection = nn.Linear(dim, 3 * hidden)
        self.output = output_layer(hidden, dim)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        output_gate, input_gate, values = self.projection(x).chunk(3, dim=2)  # each [B, T, hidden]
        attended = weights @ (input_gate.tanh() * values)
        return self.output(output_gate * attended)


class Convolution(nn.Module):
    """A gated pointwise convolution, a depthwise one over time, and a pointwise one."""

    def __init__(self, dim: int, kernel: int) -> None:
        super().__init__()
        self.gated = nn.Linear(dim, 2 * dim)
        self.depthwise = nn.Conv1d(dim, dim, kernel, padding=kernel // 2, groups=dim)
        self.output = output_layer(dim, dim)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        gated = F.glu(self.gated(x)).where(valid[:, :, None], 0.0)  # [B, T, dim]
        convolved = self.depthwise(gated.transpose(1, 2))  # [B, dim, T]
        return self.output(swoosh_r(convolved.transpose(1, 2)))


class FeedForward(nn.Module):
    def __init__(self, dim: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Linear(dim, hidden)
        self.dropout = Dropout(dropout)
        self.output = output_layer(hidden, dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.dropout(swoosh_l(self.hidden(x))))
