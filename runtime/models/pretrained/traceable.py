"""Pretrained networks in the form in which they are exported: one batch, with no loop or branch that depends on it.

An export compares the result with that of the usual code, which keeps padding out by running utterances apart.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from runtime.models.pretrained.whisper import encoder as whisper
from runtime.models.pretrained.whisper import features as whisper_features
from runtime.padding import valid_mask, zero_padding


def is_tracing() -> bool:
    return torch.compiler.is_exporting() or torch.jit.is_tracing()


def normalized_over_time(x: Tensor, lengths: Tensor, epsilon: float) -> Tensor:
    """`x` [B, T, D] with zero mean and unit variance in each channel, over the frames within `lengths`."""
    shares = (valid_mask(lengths, x.shape[1]) / lengths.clamp(min=1)[:, None])[:, None, :]  # [B, 1, T]
    centred = x - shares @ x
    return centred * torch.rsqrt(shares @ (centred * centred) + epsilon)


def encode_waveform(network: Any, audio: Tensor, lengths: Tensor, fewest: int) -> tuple[Tensor, Tensor]:
    """Audio [B, samples], padded to `fewest` samples, to frames [B, T, D] and their lengths."""
    x = F.pad(zero_padding(audio, lengths), (0, torch.sym_max(0, fewest - audio.shape[1])))[:, :, None]
    frames = lengths.clamp(min=fewest)
    for layer in network.feature_extractor.conv_layers:
        x, frames = _convolution_layer(layer, x, frames)  # [B, T, channels]
    projected = network.feature_projection(x)  # [B, T, D]
    if isinstance(projected, tuple):
        projected = projected[0]
    inside = valid_mask(frames, x.shape[1])
    with _convolving_zeros_beyond(network.encoder, inside):
        encoded = network.encoder(projected, attention_mask=inside).last_hidden_state
    if (adapter := getattr(network, "adapter", None)) is not None:
        encoded, frames = _adapt(adapter, encoded, frames)
    return zero_padding(encoded, frames), frames


def _convolution_layer(layer: Any, x: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
    """The convolution is written as a matrix product, since only those are fast in int8."""
    [kernel], [stride] = layer.conv.kernel_size, layer.conv.stride
    starts = torch.arange((x.shape[1] - kernel) // stride + 1) * stride
    indices = (starts[:, None] + torch.arange(kernel)).flatten()
    windows = x.index_select(1, indices).reshape(x.shape[0], starts.shape[0], kernel * x.shape[2])
    x = F.linear(windows, layer.conv.weight.mT.flatten(1), layer.conv.bias)  # [B, T / stride, channels]
    frames = (frames - kernel) // stride + 1
    norm = getattr(layer, "layer_norm", None)
    if isinstance(norm, nn.GroupNorm):  # with a group for each channel
        x = normalized_over_time(x, frames, norm.eps) * norm.weight + norm.bias
    elif norm is not None:
        x = norm(x)
    return layer.activation(x), frames


@contextlib.contextmanager
def _convolving_zeros_beyond(encoder: nn.Module, inside: Tensor) -> Iterator[None]:
    """Each convolution in `encoder` finds zeros outside `inside` [B, T], as it does beyond a lone utterance."""

    def mask(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].where(inside[:, None, :], 0.0)

    with contextlib.ExitStack() as hooks:
        for module in encoder.modules():
            if isinstance(module, nn.Conv1d):
                hooks.enter_context(module.register_forward_pre_hook(mask))
        yield


def _adapt(adapter: Any, x: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
    """The strided convolutions that some networks have on top."""
    if adapter.proj is not None:
        x = adapter.proj_layer_norm(adapter.proj(x))
    for layer in adapter.layers:
        [kernel], [stride], [padding] = layer.conv.kernel_size, layer.conv.stride, layer.conv.padding
        x = layer(zero_padding(x, frames).mT).mT
        frames = (frames + 2 * padding - kernel) // stride + 1
    return x, frames


class WhisperFeatures(whisper_features.WhisperFeatures):
    def forward(self, audio: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if not is_tracing():
            return super().forward(audio, lengths)
        size, frames = len(self.hann), self.count_frames(lengths)
        starts = torch.arange((audio.shape[1] + self.hop - 1) // self.hop) * self.hop - size // 2
        indices = (starts[:, None] + torch.arange(size)).abs()  # [T, size]; the start is mirrored
        windows = F.pad(zero_padding(audio, lengths), (0, size))[:, indices] * self.hann  # [B, T, size]
        cosines, sines = _fourier_basis(size)
        power = (windows @ cosines).square() + (windows @ sines).square()  # [B, T, size / 2 + 1]
        log_mel = (power @ self.filters).clamp(min=whisper_features._ENERGY_FLOOR).log10()  # [B, T, bins]
        inside = valid_mask(frames, log_mel.shape[1])[:, :, None]
        floor = log_mel.where(inside, -torch.inf).amax(dim=(1, 2), keepdim=True) - whisper_features._DYNAMIC_RANGE
        return zero_padding(torch.maximum(log_mel, floor) / 4 + 1, frames), frames


def _fourier_basis(size: int) -> tuple[Tensor, Tensor]:
    """[size, size / 2 + 1] each. onnxruntime's own transform is slow and inexact unless `size` is a power of two."""
    turns = torch.outer(torch.arange(size), torch.arange(size // 2 + 1)) % size
    angles = turns * (2 * torch.pi / size)
    return angles.cos(), angles.sin()


def encode_whisper(network: Any, features: Tensor, lengths: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Features [B, T, bins] to frames [B, T / 2, D] and their lengths. The W windows of each utterance become rows."""
    batch, time, bins = features.shape
    count, size = (time + window - 1) // window, torch.sym_min(time, window)
    rows = F.pad(features, (0, 0, 0, count * size - time)).reshape(batch * count, size, bins)
    row_lengths = (lengths[:, None] - window * torch.arange(count)).clamp(1, window).flatten()  # [B * W]

    x = F.gelu(network.conv1(zero_padding(rows, row_lengths).mT)).mT
    x = F.gelu(network.conv2(zero_padding(x, row_lengths).mT)).mT  # [B * W, size / 2, D]
    x = x + network.embed_positions(torch.arange(x.shape[1]))
    visible = valid_mask(whisper.count_frames(row_lengths), x.shape[1])[:, None, None, :]
    bias = torch.where(visible, 0.0, -torch.inf)
    for layer in network.layers:
        x = layer(x, bias)

    joined = network.layer_norm(x).reshape(batch, count * x.shape[1], x.shape[2])
    frames = whisper.count_frames(lengths)
    kept = torch.arange((time + whisper.STRIDE - 1) // whisper.STRIDE)
    return zero_padding(joined.index_select(1, kept), frames), frames
