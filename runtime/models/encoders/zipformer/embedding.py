"""Conv-Embed: the convolutions in front of the Zipformer's stacks."""

import itertools

from torch import Tensor, nn

from runtime import specs
from runtime.models.dropout import Dropout
from runtime.models.encoders.zipformer.block import output_layer
from runtime.models.encoders.zipformer.layers import BiasNorm, swoosh_l, swoosh_r
from runtime.padding import zero_padding

_TIME_STRIDES = (1, 2, 1)  # each convolution also halves the bins


class ConvEmbed(nn.Module):
    """Features [B, T, input_dim] to [B, ceil(T / 2), dims[0]]."""

    stride = 2

    def __init__(self, spec: specs.Zipformer, input_dim: int) -> None:
        super().__init__()
        sizes, channels = itertools.pairwise([1, *spec.channels]), spec.channels[-1]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3, (stride, 2), padding=1)
            for (inputs, outputs), stride in zip(sizes, _TIME_STRIDES, strict=True)
        )
        self.depthwise = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.hidden = nn.Linear(channels, 3 * channels)
        self.output = output_layer(3 * channels, channels)
        self.projection = nn.Linear((input_dim + 7) // 8 * channels, spec.dims[0])
        self.norm = BiasNorm(spec.dims[0])
        self.dropout = Dropout(spec.dropout)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x = features[..., None]  # [B, T, bins, channels]
        for convolution, stride in zip(self.convolutions, _TIME_STRIDES, strict=True):
            x = swoosh_r(_convolve(convolution, x, lengths))
            lengths = (lengths + stride - 1) // stride
        convolved = _convolve(self.depthwise, x, lengths)  # a ConvNeXt layer begins
        x = x + self.output(swoosh_l(self.hidden(convolved)))
        return self.dropout(self.norm(self.projection(x.flatten(2)))), lengths


def _convolve(convolution: nn.Module, x: Tensor, lengths: Tensor) -> Tensor:
    """For `x` [B, T, bins, channels]. The channels stay last in memory, which is the faster layout."""
    return convolution(zero_padding(x, lengths).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
