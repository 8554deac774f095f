"""The Conformer encoder (Gulati et al., 2020).

Layer norm stands in for batch norm, and padding is hidden from attention and convolution, so that nothing passes
from one utterance of a batch to another. Positions are rotary, which keeps torch's fused attention usable.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.dropout import Dropout
from runtime.models.encoders.subsampling import Subsampling
from runtime.padding import valid_mask, zero_padding


class Conformer(nn.Module):
    def __init__(self, spec: specs.Conformer, input_dim: int, intermediate_layers: Sequence[int] = ()) -> None:
        super().__init__()
        self.intermediate_layers = intermediate_layers
        self.subsampling = Subsampling(spec.subsampling, input_dim, spec.dim)
        self.projection = nn.Linear(self.subsampling.output_dim, spec.dim)
        self.dropout = Dropout(spec.dropout)
        self.blocks = nn.ModuleList(ConformerBlock(spec) for _ in range(spec.layers))
        self.stride = self.subsampling.stride
        self.output_dim = spec.dim

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs, lengths = self.layer_outputs(features, lengths)
        return outputs[-1], lengths

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        """The output of each intermediate layer, counting from 1, and then that of the last."""
        x, lengths = self.subsampling(features, lengths)
        x = self.dropout(self.projection(x))
        outputs = []
        for layer, block in enumerate(self.blocks, 1):
            x = block(x, lengths)
            if layer in self.intermediate_layers:
                outputs.append(x)
        return [*outputs, zero_padding(x, lengths)], lengths


class ConformerBlock(nn.Module):
    def __init__(self, spec: specs.Conformer) -> None:
        super().__init__()
        self.first_feed_forward = feed_forward(spec.dim, spec.feed_forward_factor, spec.dropout)
        self.attention = SelfAttention(spec.dim, spec.heads)
        self.convolution = Convolution(spec.dim, spec.kernel)
        self.second_feed_forward = feed_forward(spec.dim, spec.feed_forward_factor, spec.dropout)
        self.dropout = Dropout(spec.dropout)
        self.norm = nn.LayerNorm(spec.dim)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        x = x + 0.5 * self.dropout(self.first_feed_forward(x))
        x = x + self.dropout(self.attention(x, lengths))
        x = x + self.dropout(self.convolution(x, lengths))
        x = x + 0.5 * self.dropout(self.second_feed_forward(x))
        return self.norm(x)


def feed_forward(dim: int, factor: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(dim), nn.Linear(dim, factor * dim), nn.SiLU(), Dropout(dropout), nn.Linear(factor * dim, dim)
    )


class SelfAttention(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.output = nn.Linear(dim, dim)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        projected = self.query_key_value(self.norm(x)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each [B, heads, T, dim / heads]
        visible = valid_mask(lengths, x.shape[1])[:, None, None, :]
        attended = F.scaled_dot_product_attention(rotate(query), rotate(key), value, attn_mask=visible)
        return self.output(attended.transpose(1, 2).flatten(2))


def rotate(x: Tensor, first_position: int = 0) -> Tensor:
    """Rotary position encoding of [..., T, D]: dot products then depend on the distance between positions alone."""
    half = x.shape[-1] // 2
    positions = torch.arange(first_position, first_position + x.shape[-2], device=x.device)
    angles = positions[:, None] * 10000.0 ** (-torch.arange(half, device=x.device) / half)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x[..., :half], x[..., half:]
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


class Convolution(nn.Module):
    """A gated pointwise convolution, a depthwise one over time, and a pointwise one."""

    def __init__(self, dim: int, kernel: int) -> None:
        super().__init__()
        self.gated = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.GLU())
        self.depthwise = nn.Conv1d(dim, dim, kernel, padding=kernel // 2, groups=dim)
        self.output = nn.Sequential(nn.LayerNorm(dim), nn.SiLU(), nn.Linear(dim, dim))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        gated = zero_padding(self.gated(x), lengths)  # [B, T, dim]
        convolved = self.depthwise(gated.transpose(1, 2))  # [B, dim, T]
        return self.output(convolved.transpose(1, 2))
