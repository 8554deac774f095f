"""ConvNeXt blocks (Liu et al., 2022) along time."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.dropout import Dropout, StochasticDepth
from runtime.models.encoders.subsampling import Subsampling
from runtime.padding import valid_mask, zero_padding


class ConvNext(nn.Module):
    def __init__(self, spec: specs.ConvNext, input_dim: int, intermediate_layers: Sequence[int] = ()) -> None:
        super().__init__()
        self.intermediate_layers = intermediate_layers
        self.subsampling = Subsampling(spec.subsampling, input_dim, spec.dim)
        self.projection = nn.Linear(self.subsampling.output_dim, spec.dim)
        self.dropout = Dropout(spec.dropout)
        self.blocks = nn.ModuleList(ConvNextBlock(spec, layer) for layer in range(1, spec.layers + 1))
        self.norm = nn.LayerNorm(spec.dim)
        self.stride, self.output_dim = self.subsampling.stride, spec.dim

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs, lengths = self.layer_outputs(features, lengths)
        return outputs[-1], lengths

    def layer_outputs(self, features: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        """The output of each intermediate layer, counting from 1, and then that of the last."""
        x, lengths = self.subsampling(features, lengths)
        x = self.dropout(self.projection(x))  # [B, T, dim]
        valid = valid_mask(lengths, x.shape[1])[:, :, None].to(x.dtype)  # [B, T, 1]
        outputs = []
        for layer, block in enumerate(self.blocks, 1):
            x = block(x, valid)
            if layer in self.intermediate_layers:
                outputs.append(self.norm(x))
        return [*outputs, zero_padding(self.norm(x), lengths)], lengths


class ConvNextBlock(nn.Module):
    """A depthwise convolution mixes frames, and a feed-forward layer then mixes channels."""

    def __init__(self, spec: specs.ConvNext, layer: int) -> None:
        super().__init__()
        dim, inner = spec.dim, spec.feed_forward_factor * spec.dim
        # As an image of height 1, the frames need no transposing, which more than halves the time on a CPU.
        self.depthwise = nn.Conv2d(dim, dim, (1, spec.kernel), padding=(0, spec.kernel // 2), groups=dim)
        self.norm = nn.LayerNorm(dim)
        self.widen, self.narrow = nn.Linear(dim, inner), nn.Linear(inner, dim)
        self.dropout = Dropout(spec.dropout)
        self.stochastic_depth = StochasticDepth(spec.stochastic_depth * layer / spec.layers)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        image = (x * valid)[:, None].permute(0, 3, 1, 2)  # [B, dim, 1, T], channels last
        mixed = self.depthwise(image).permute(0, 2, 3, 1).squeeze(1)  # [B, T, dim]
        hidden = F.relu(self.widen(self.norm(mixed)))  # [B, T, inner]
        branch = self.dropout(self.narrow(hidden))
        gate = self.stochastic_depth(x)
        return x + (branch if gate is None else branch * gate)
