"""The Zipformer's stacks, each at its own frame rate and width."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

from runtime import specs
from runtime.models.encoders.zipformer.block import Positions, ZipformerBlock
from runtime.models.encoders.zipformer.embedding import ConvEmbed
from runtime.models.encoders.zipformer.layers import Bypass, Downsample, upsample
from runtime.padding import zero_padding

_GPU_FRAME_MULTIPLE = 64  # cuDNN makes a new plan for each shape of batch
_WARMUP_SHARE, _LEAST_SHARE = 0.9, 0.2  # the least that a bypass takes of its module's output: at first, and later


class Zipformer(nn.Module):
    batches_seen: Tensor

    def __init__(self, spec: specs.Zipformer, input_dim: int) -> None:
        super().__init__()
        self.bypass_warmup_steps = spec.bypass_warmup_steps
        self.embedding = ConvEmbed(spec, input_dim)
        # No ModuleList, so that activation checkpointing takes the blocks one by one.
        self.stacks = nn.ModuleDict({str(stack): Stack(spec, stack) for stack in range(len(spec.layers))})
        self.downsample = Downsample(spec.output_downsampling)
        self.stride, self.output_dim = ConvEmbed.stride * spec.output_downsampling, max(spec.dims)
        self.register_buffer("batches_seen", torch.zeros(()))  # by all ranks

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames = features.shape[1]
        is_padded = features.is_cuda and not torch.compiler.is_exporting()
        if is_padded:
            features = F.pad(features, (0, 0, 0, -frames % _GPU_FRAME_MULTIPLE))
        least_share = torch.where(self.batches_seen < self.bypass_warmup_steps, _WARMUP_SHARE, _LEAST_SHARE)
        if self.training:  # the ranks average their float buffers after each update
            self.batches_seen.add_(dist.get_world_size() if dist.is_initialized() else 1)

        x, lengths = self.embedding(features, lengths)  # [B, T / 2, dims[0]]
        latest = x  # each channel as the last stack that has it left it
        for stack in self.stacks.values():
            x = stack(x, lengths, least_share)
            latest = torch.cat([x, latest[:, :, x.shape[2] :]], dim=2) if latest.shape[2] > x.shape[2] else x
        encoded, lengths = self.downsample(latest, lengths)
        if is_padded:
            encoded = encoded[:, : (frames + self.stride - 1) // self.stride]
        return zero_padding(encoded, lengths), lengths


class Stack(nn.Module):
    """Blocks at a lower frame rate, with a bypass around them at the full one."""

    def __init__(self, spec: specs.Zipformer, stack: int) -> None:
        super().__init__()
        self.dim, self.query_dim, self.factor = spec.dims[stack], spec.query_dim, spec.downsampling[stack]
        first_share = _WARMUP_SHARE if spec.bypass_warmup_steps else 0.5
        earlier = sum(spec.layers[:stack])
        self.downsample = Downsample(self.factor)
        self.blocks = nn.ModuleList(
            ZipformerBlock(spec, stack, first_share, spec.stochastic_depth * (earlier + layer) / sum(spec.layers))
            for layer in range(1, spec.layers[stack] + 1)
        )
        self.bypass = Bypass(self.dim, first_share) if self.factor > 1 else None

    def forward(self, inputs: Tensor, lengths: Tensor, least_share: Tensor) -> Tensor:
        """[B, T, any width] to [B, T, dim]. Channels are cut off, or added as zeros."""
        inputs = F.pad(inputs[:, :, : self.dim], (0, max(self.dim - inputs.shape[2], 0)))
        x, lengths = self.downsample(inputs, lengths)  # [B, T / factor, dim]
        positions = Positions.of(x, lengths, self.query_dim)
        for block in self.blocks:
            x = block(x, positions, least_share)
        if self.bypass is None:
            return x
        return self.bypass(inputs, upsample(x, self.factor, inputs.shape[1]), least_share)
