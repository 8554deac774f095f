"""The convolutions in front of an encoder."""

import math

from torch import Tensor, nn

from runtime import specs
from runtime.models.base import zero_padding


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
            x = convolution(zero_padding(x, lengths).transpose(1, 2)).relu().transpose(1, 2)
            lengths = (lengths + stride - 1) // stride
        return self.norm(x.flatten(2)), lengths
