"""The Conformer encoder (Gulati et al., 2020).

Layer norm stands in for batch norm, and padding is hidden from attention and convolution, so that nothing passes
from one utterance of a batch to another. Positions are rotary, which keeps torch's fused attention usable.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.kernels.attention import PaddedAttention
from runtime.models.dropout import Dropout, StochasticDepth
from runtime.models.encoders.subsampling import Subsampling
from runtime.padding import zero_padding
from runtime.precision import weights_cast_together

_GPU_FRAME_MULTIPLE = 32  # cuDNN makes a new plan for each shape of batch


class Conformer(nn.Module):
    def __init__(self, spec: specs.Conformer, input_dim: int, intermediate_layers: Sequence[int] = ()) -> None:
        super().__init__()
        self.intermediate_layers = intermediate_layers
        self.subsampling = Subsampling(spec.subsampling, input_dim, spec.dim)
        self.projection = nn.Linear(self.subsampling.output_dim, spec.dim)
        self.dropout = Dropout(spec.dropout)
        self.blocks = nn.ModuleList(ConformerBlock(spec, layer) for layer in range(1, spec.layers + 1))
        self.stride = self.subsampling.stride
        self.output_dim, self.head_dim = spec.dim, spec.dim // spec.heads

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs, lengths = self.layer_outputs(features, lengths)
        return outputs[-1], lengths

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        """The output of each intermediate layer, counting from 1, and then that of the last."""
        x, lengths = self.subsampling(features, lengths)
        x = self.dropout(self.projection(x))
        frames = x.shape[1]
        is_padded = x.is_cuda and not torch.compiler.is_exporting()
        if is_padded:
            x = F.pad(x, (0, 0, 0, -frames % _GPU_FRAME_MULTIPLE))
        positions = Positions(PaddedAttention(lengths, x.shape[1]), *rotary_tables(x, self.head_dim))
        outputs = []
        for layer, block in enumerate(self.blocks, 1):
            x = block(x, positions)
            if layer in self.intermediate_layers:
                outputs.append(x)
        if is_padded:  # no output is a mere slice, on which a caller's `view` would fail
            outputs, x = [output[:, :frames].contiguous() for output in outputs], x[:, :frames]
        return [*outputs, zero_padding(x, lengths)], lengths


class Positions(NamedTuple):
    """What all blocks know of the frames of a batch: which are padding, and by how much each is rotated."""

    attention: PaddedAttention
    cos: Tensor  # [T, 1, 1, dim / heads]
    sin: Tensor


class ConformerBlock(nn.Module):
    def __init__(self, spec: specs.Conformer, layer: int = 1) -> None:
        super().__init__()
        self.first_feed_forward = feed_forward(spec.dim, spec.feed_forward_factor, spec.dropout)
        self.attention = SelfAttention(spec.dim, spec.heads, spec.attention_dropout)
        self.convolution = Convolution(spec.dim, spec.kernel)
        self.second_feed_forward = feed_forward(spec.dim, spec.feed_forward_factor, spec.dropout)
        self.dropout = Dropout(spec.dropout)
        self.stochastic_depth = StochasticDepth(spec.stochastic_depth * layer / spec.layers)
        self.norm = nn.LayerNorm(spec.dim)

    def forward(self, x: Tensor, positions: Positions) -> Tensor:
        gate = self.stochastic_depth(x)

        def dropped(branch: Tensor) -> Tensor:
            return self.dropout(branch if gate is None else branch * gate)

        with weights_cast_together(self, x.device):
            x = torch.add(x, dropped(self.first_feed_forward(x)), alpha=0.5)
            x = x + dropped(self.attention(x, positions))
            x = x + dropped(self.convolution(x, positions.attention.valid))
            x = torch.add(x, dropped(self.second_feed_forward(x)), alpha=0.5)
        return self.norm(x)


def feed_forward(dim: int, factor: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(dim), nn.Linear(dim, factor * dim), nn.SiLU(), Dropout(dropout), nn.Linear(factor * dim, dim)
    )


class SelfAttention(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.norm = nn.LayerNorm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.output = nn.Linear(dim, dim)

    def forward(self, x: Tensor, positions: Positions) -> Tensor:
        projected = self.query_key_value(self.norm(x)).unflatten(2, (3, self.heads, -1))  # [B, T, 3, heads, D]
        query_and_key, value = projected.split([2, 1], dim=2)
        query, key = rotate(query_and_key, positions.cos, positions.sin).unbind(2)  # each [B, T, heads, D]
        attended = positions.attention(query, key, value.squeeze(2), self.dropout if self.training else 0.0)
        return self.output(attended.flatten(2))


def rotary_tables(x: Tensor, head_dim: int) -> tuple[Tensor, Tensor]:
    """Cosines and signed sines [T, 1, 1, head_dim] for the frames of `x` [B, T, dim]."""
    half = head_dim // 2
    positions = torch.arange(x.shape[1], device=x.device)
    angles = positions[:, None] * 10000.0 ** (-torch.arange(half, device=x.device) / half)  # [T, half]
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([cos, cos], dim=1)[:, None, None], torch.cat([-sin, sin], dim=1)[:, None, None]


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary position encoding: dot products then depend on the distance between positions alone.

    Each element of the first half of the last axis forms a plane with its counterpart in the second.
    """
    return x * cos + x.roll(x.shape[-1] // 2, dims=-1) * sin


class Convolution(nn.Module):
    """A gated pointwise convolution, a depthwise one over time, and a pointwise one."""

    def __init__(self, dim: int, kernel: int) -> None:
        super().__init__()
        self.gated = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.GLU())
        self.depthwise = nn.Conv1d(dim, dim, kernel, padding=kernel // 2, groups=dim)
        self.output = nn.Sequential(nn.LayerNorm(dim), nn.SiLU(), nn.Linear(dim, dim))

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        gated = self.gated(x).where(valid[:, :, None], 0.0)  # [B, T, dim]
        convolved = self.depthwise(gated.transpose(1, 2))  # [B, dim, T]
        return self.output(convolved.transpose(1, 2))
