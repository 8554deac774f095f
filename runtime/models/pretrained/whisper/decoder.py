"""Whisper's decoder for our search, in which the hypotheses of an utterance share the keys and values of its frames.

The cache of transformers would hold a copy of them for each hypothesis, and reorder it in every step.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime.padding import valid_mask

Cache: TypeAlias = tuple[Tensor, ...]
"""For each layer, the keys and values [N, 2, heads, U, D / heads] of the tokens so far. All hypotheses have U."""


class Frames(NamedTuple):
    """The frames of B utterances, as one layer attends to them."""

    keys: Tensor  # [B, heads, T, D / heads]
    values: Tensor
    visible: Tensor | None  # [B, 1, 1, T]; None if there is no padding


def project_frames(network: Any, encoded: Tensor, lengths: Tensor) -> list[Frames]:
    inside = valid_mask(lengths, encoded.shape[1])
    visible = None if inside.all() else inside[:, None, None, :]
    projected = []
    for layer in network.layers:
        attention = layer.encoder_attn
        keys = _split_heads(attention.k_proj(encoded), attention).contiguous()
        values = _split_heads(attention.v_proj(encoded), attention).contiguous()
        projected.append(Frames(keys, values, visible))
    return projected


def empty_cache(network: Any, rows: int) -> Cache:
    attention = network.layers[0].self_attn
    empty = network.embed_tokens.weight.new_zeros(rows, 2, attention.num_heads, 0, attention.head_dim)
    return (empty,) * len(network.layers)


def cached_tokens(cache: Cache) -> int:
    return cache[0].shape[3]


def decode(
    network: Any, tokens: Tensor, cache: Cache, frames: Sequence[Frames] | None, queries: list[Tensor] | None = None
) -> tuple[Tensor, Cache]:
    """The outputs [N, U, D] for `tokens` [N, U], and the longer cache. After a cache that is not empty, U is 1.

    Without `frames`, the decoder hears nothing. `queries` gains each layer's queries to them, [B, heads, U, D / heads].
    """

    def dropout(x: Tensor, share: float = network.dropout) -> Tensor:
        return F.dropout(x, share, network.training)

    first = cached_tokens(cache)
    x = dropout(network.embed_tokens(tokens) + network.embed_positions.weight[first : first + tokens.shape[1]])
    grown = []
    for number, (layer, cached) in enumerate(zip(network.layers, cache, strict=True)):
        attended, cached = _attend_to_tokens(layer.self_attn, layer.self_attn_layer_norm(x), cached)
        grown.append(cached)
        x = x + dropout(attended)
        if frames is not None:
            attended, query = _attend_to_frames(layer.encoder_attn, layer.encoder_attn_layer_norm(x), frames[number])
            x = x + dropout(attended)
            if queries is not None:
                queries.append(query)
        hidden = layer.activation_fn(layer.fc1(layer.final_layer_norm(x)))  # [N, U, 4 D]
        x = x + dropout(layer.fc2(dropout(hidden, layer.activation_dropout)))
    return network.layer_norm(x), tuple(grown)


def _attend_to_tokens(attention: Any, x: Tensor, cached: Tensor) -> tuple[Tensor, Tensor]:
    query, key, value = (_split_heads(p(x), attention) for p in (attention.q_proj, attention.k_proj, attention.v_proj))
    cached = torch.cat([cached.to(key.dtype), torch.stack([key, value], dim=1)], dim=3)
    attended = F.scaled_dot_product_attention(
        query, cached[:, 0], cached[:, 1], dropout_p=attention.dropout * attention.training, is_causal=x.shape[1] > 1
    )
    return attention.out_proj(attended.transpose(1, 2).reshape(x.shape)), cached


def _attend_to_frames(attention: Any, x: Tensor, frames: Frames) -> tuple[Tensor, Tensor]:
    """The hypotheses of an utterance ask together, as one long sequence."""
    by_utterance = x.reshape(len(frames.keys), -1, x.shape[2])  # [B, hypotheses * U, D]
    query = _split_heads(attention.q_proj(by_utterance), attention)
    attended = F.scaled_dot_product_attention(
        query, frames.keys, frames.values, frames.visible, dropout_p=attention.dropout * attention.training
    )
    return attention.out_proj(attended.transpose(1, 2).reshape(x.shape)), query


def _split_heads(x: Tensor, attention: Any) -> Tensor:
    """[N, U, D] to [N, heads, U, D / heads]."""
    return x.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
