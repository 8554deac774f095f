"""The convolutions in front of an encoder."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.padding import zero_padding


class Subsampling(nn.Module):
    """Features [B, T, input_dim] to [B, ceil(T / stride), output_dim]."""

    def __init__(self, spec: specs.Subsampling, input_dim: int, default_channels: int) -> None:
        super().__init__()
        channels, padding = spec.channels or default_channels, spec.kernel // 2
        self.strides = spec.strides
        self.stride = math.prod(spec.strides)
        self.over_frequency = spec.over_frequency
        self.convolutions = nn.ModuleList()
        bins, inputs = (input_dim, 1) if spec.over_frequency else (1, input_dim)
        for stride in spec.strides:
            if spec.over_frequency:
                self.convolutions.append(nn.Conv2d(inputs, channels, spec.kernel, (stride, 2), padding))
            else:
                self.convolutions.append(nn.Conv1d(inputs, channels, spec.kernel, stride, padding))
            bins, inputs = (bins + 1) // 2, channels
        self.output_dim = bins * inputs
        self.norm = nn.LayerNorm(self.output_dim)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if self.over_frequency:
            x = x.unsqueeze(2)  # [B, T, channels, bins]
        for convolution, stride in zip(self.convolutions, self.strides, strict=True):
            x = _convolve(convolution, zero_padding(x, lengths)).relu()
            lengths = (lengths + stride - 1) // stride
        return self.norm(x.flatten(2)), lengths


def _convolve(convolution: nn.Module, x: Tensor) -> Tensor:
    """Along time, for `x` [B, T, channels, ...].

    A 1-D convolution runs as a matrix product. oneDNN compiles a convolution anew for every shape of batch, which takes
    longer than a small one runs.
    """
    if not isinstance(convolution, nn.Conv1d):
        return convolution(x.transpose(1, 2)).transpose(1, 2)
    [kernel], [stride], channels = convolution.kernel_size, convolution.stride, x.shape[2]
    padded = F.pad(x, (0, 0, kernel // 2, kernel // 2))
    windows = padded.flatten(1).unfold(1, kernel * channels, stride * channels).contiguous()
    return F.linear(windows, convolution.weight.transpose(1, 2).flatten(1), convolution.bias)
