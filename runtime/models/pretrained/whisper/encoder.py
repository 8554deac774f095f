"""Whisper's encoder on utterances of any length up to its window. transformers itself takes full windows only."""

from collections.abc import Collection
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime.padding import valid_mask, zero_padding

STRIDE = 2


def count_frames(feature_frames: Tensor) -> Tensor:
    return (feature_frames + STRIDE - 1) // STRIDE


def encode_window(
    network: Any, features: Tensor, lengths: Tensor, intermediate_layers: Collection[int] = ()
) -> tuple[list[Tensor], Tensor]:
    """Features [B, T, bins] to the frames [B, T / 2, D] of each intermediate layer and the last, and their lengths."""
    x = F.gelu(network.conv1(zero_padding(features, lengths).mT)).mT  # [B, T, D]
    x = F.gelu(network.conv2(zero_padding(x, lengths).mT)).mT  # [B, T / 2, D]
    frames = count_frames(lengths)
    x = F.dropout(x + network.embed_positions.weight[: x.shape[1]], network.dropout, network.training)

    visible = valid_mask(frames, x.shape[1])[:, None, None, :]  # [B, 1, 1, T / 2]
    bias = None if visible.all() else torch.zeros_like(visible, dtype=x.dtype).masked_fill(~visible, -torch.inf)
    outputs = []
    for number, layer in enumerate(network.layers, start=1):
        is_dropped = network.training and torch.rand(()) < network.layerdrop
        if not is_dropped:
            x = layer(x, bias)
        if number in intermediate_layers:
            outputs.append(x)
    return [*outputs, network.layer_norm(x)], frames
