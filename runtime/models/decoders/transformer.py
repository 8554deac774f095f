"""The Transformer decoder (Vaswani et al., 2017), alone or attending to an encoder's frames."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.dropout import Dropout
from runtime.models.encoders.conformer import feed_forward
from runtime.padding import valid_mask
from runtime.precision import autocast_dtype
from runtime.transfers import to_device

_CACHE_GROWTH = 8  # positions


class Memory(NamedTuple):
    """The frames of B utterances, as one block attends to them. All hypotheses of an utterance share them."""

    keys: Tensor  # [B, heads, T, dim / heads]
    values: Tensor
    visible: Tensor  # [B, 1, 1, T]


class Cache(NamedTuple):
    """What `step` keeps of N hypotheses, which may differ in length."""

    lengths: Tensor  # [N], on the host, which can then tell whether there is room without waiting for a GPU
    keys_values: tuple[Tensor, ...]  # for each block, [N, 2, heads, capacity, dim / heads]


class _Place(NamedTuple):
    """Where a step writes into the cache of each block, and what it then sees of it."""

    rows: Tensor  # [N]
    positions: Tensor  # [N]
    visible: Tensor  # [N, 1, 1, capacity]


class TransformerDecoder(nn.Module):
    def __init__(self, spec: specs.TransformerDecoder, num_classes: int, encoder_dim: int | None = None) -> None:
        super().__init__()
        self.output_dim, self.heads = spec.dim, spec.heads
        self.embedding = nn.Embedding(num_classes, spec.dim)
        nn.init.normal_(self.embedding.weight, std=spec.dim**-0.5)  # small enough to serve as an output layer too
        self.dropout = Dropout(spec.dropout)
        self.blocks = nn.ModuleList(_Block(spec, attends=encoder_dim is not None) for _ in range(spec.layers))
        self.norm = nn.LayerNorm(spec.dim)
        if encoder_dim is not None:
            self.frame_projection = nn.Sequential(nn.Linear(encoder_dim, spec.dim), nn.LayerNorm(spec.dim))

    def attend_to(self, encoded: Tensor, lengths: Tensor) -> list[Memory]:
        """Our encoders know no absolute positions, so they are added here: they tell repeated words apart."""
        positions = torch.arange(encoded.shape[1], device=encoded.device)
        frames = self.frame_projection(encoded) + _sinusoids(positions, self.output_dim).to(encoded.dtype)
        visible = valid_mask(lengths, encoded.shape[1])[:, None, None, :]
        return [module.attend_to(frames, visible) for module in self.modules() if isinstance(module, _CrossAttention)]

    def forward(self, inputs: Tensor, memory: list[Memory] | None = None) -> Tensor:
        """[N, U] to [N, U, dim]. Without `memory`, the attention to frames is left out."""
        x = self._embed(inputs, torch.arange(inputs.shape[1], device=inputs.device))
        for layer, block in enumerate(self.blocks):
            x = block(x, memory[layer] if memory else None)
        return self.norm(x)

    def initial_state(self, rows: int) -> Cache:
        weight, shape = self.embedding.weight, (rows, 2, self.heads, 0, self.output_dim // self.heads)
        empty = weight.new_zeros(shape, dtype=autocast_dtype(weight.device))
        return Cache(torch.zeros(rows, dtype=torch.long, device="cpu"), (empty,) * len(self.blocks))

    def step(self, inputs: Tensor, state: Cache, memory: list[Memory] | None = None) -> tuple[Tensor, Cache]:
        """[N] to [N, dim], and the next state. Writes into `state`."""
        lengths, keys_values = state
        if torch.compiler.is_exporting():  # a graph cannot ask whether there is room
            keys_values = tuple(F.pad(cached, (0, 0, 0, 1)) for cached in keys_values)
        elif lengths.max() >= keys_values[0].shape[3]:
            keys_values = tuple(F.pad(cached, (0, 0, 0, _CACHE_GROWTH)) for cached in keys_values)
        positions = to_device(lengths, inputs.device)
        rows = torch.arange(inputs.shape[0], device=inputs.device)
        place = _Place(rows, positions, valid_mask(positions + 1, keys_values[0].shape[3])[:, None, None, :])
        x = self._embed(inputs[:, None], positions[:, None])
        for layer, block in enumerate(self.blocks):
            x = block(x, memory[layer] if memory else None, keys_values[layer], place)
        return self.norm(x[:, 0]), Cache(lengths + 1, keys_values)

    def _embed(self, inputs: Tensor, positions: Tensor) -> Tensor:
        embedded = self.embedding(inputs) * math.sqrt(self.output_dim)
        return self.dropout(embedded + _sinusoids(positions, self.output_dim).to(embedded.dtype))


def stacked_memory(memory: list[Memory]) -> Tensor:
    """As one tensor [B, 2 * blocks, heads, T, dim / heads], for an export."""
    return torch.stack([part for block in memory for part in (block.keys, block.values)], dim=1)


def unstacked_memory(stacked: Tensor, lengths: Tensor) -> list[Memory]:
    parts = stacked.unbind(1)
    visible = valid_mask(lengths, parts[0].shape[2])[:, None, None, :]
    return [Memory(keys, values, visible) for keys, values in zip(parts[::2], parts[1::2], strict=True)]


class _Block(nn.Module):
    def __init__(self, spec: specs.TransformerDecoder, attends: bool) -> None:
        super().__init__()
        self.self_attention = _CausalAttention(spec.dim, spec.heads, spec.attention_dropout)
        if attends:
            self.cross_attention = _CrossAttention(spec.dim, spec.heads, spec.attention_dropout)
        self.feed_forward = feed_forward(spec.dim, spec.feed_forward_factor, spec.dropout)
        self.dropout = Dropout(spec.dropout)

    def forward(
        self, x: Tensor, memory: Memory | None, cached: Tensor | None = None, place: _Place | None = None
    ) -> Tensor:
        x = x + self.dropout(self.self_attention(x, cached, place))
        if memory is not None:
            x = x + self.dropout(self.cross_attention(x, memory))
        return x + self.dropout(self.feed_forward(x))


class _CausalAttention(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.norm = nn.LayerNorm(dim)
        self.query_key_value = nn.Linear(dim, 3 * dim)
        self.output = nn.Linear(dim, dim)

    def forward(self, x: Tensor, cached: Tensor | None, place: _Place | None) -> Tensor:
        """`x` is whole sequences, or else the one position that follows those in `cached`."""
        query, key, value = _split_heads(self.query_key_value(self.norm(x)), 3, self.heads)
        if cached is None or place is None:
            dropout = self.dropout if self.training else 0.0
            attended = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout, is_causal=True)
        else:
            cached[place.rows, :, :, place.positions] = torch.stack([key[:, :, 0], value[:, :, 0]], dim=1)
            attended = F.scaled_dot_product_attention(query, cached[:, 0], cached[:, 1], attn_mask=place.visible)
        return self.output(attended.transpose(1, 2).flatten(2))


class _CrossAttention(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.norm = nn.LayerNorm(dim)
        self.query = nn.Linear(dim, dim)
        self.key_value = nn.Linear(dim, 2 * dim)
        self.output = nn.Linear(dim, dim, bias=False)  # so that leaving it out equals attending to zeros

    def attend_to(self, frames: Tensor, visible: Tensor) -> Memory:
        keys, values = _split_heads(self.key_value(frames), 2, self.heads)
        return Memory(keys, values, visible)

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        """`x` [N, U, dim] has the same number of sequences for each utterance. They ask together, as one long one."""
        by_utterance = x.reshape(memory.keys.shape[0], -1, x.shape[2])
        (query,) = _split_heads(self.query(self.norm(by_utterance)), 1, self.heads)
        dropout = self.dropout if self.training else 0.0
        attended = F.scaled_dot_product_attention(query, memory.keys, memory.values, memory.visible, dropout)
        return self.output(attended.transpose(1, 2).reshape(x.shape))


def _split_heads(projected: Tensor, parts: int, heads: int) -> Tensor:
    """[N, U, parts * dim] to [parts, N, heads, U, dim / heads]."""
    return projected.unflatten(2, (parts, heads, -1)).permute(2, 0, 3, 1, 4)


def _sinusoids(positions: Tensor, dim: int) -> Tensor:
    """[...] to [..., dim]."""
    angles = positions[..., None] * 10000.0 ** (-torch.arange(0, dim, 2, device=positions.device) / dim)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
