"""Self-attention within each sequence of a padded batch.

A mask rules out torch's flash kernels. They do take sequences of unequal lengths that lie end to end, and a padded
batch is just that if each stretch of padding counts as a sequence of its own. So nothing is packed or copied.
"""

import functools
import warnings
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime.padding import valid_mask
from runtime.precision import HALF


class PaddedAttention:
    """Made once for a batch of `frames` with `lengths` [B], and called by all its layers."""

    def __init__(self, lengths: Tensor, frames: int) -> None:
        self._lengths, self._frames = lengths, frames
        self.valid = valid_mask(lengths, frames)  # [B, T]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, dropout: float = 0.0) -> Tensor:
        """All are [B, T, heads, D]. What comes out on padding means nothing."""
        if dropout:  # which the flash kernel for unequal lengths lacks
            return self.masked(query, key, value, dropout)
        if query.is_cuda and query.numel() and flash_works(query.device, query.dtype, query.shape[3]):
            return self.flash(query, key, value)
        return self.masked(query, key, value)

    def masked(self, query: Tensor, key: Tensor, value: Tensor, dropout: float = 0.0) -> Tensor:
        query, key, value = (x.transpose(1, 2) for x in (query, key, value))  # [B, heads, T, D]
        return F.scaled_dot_product_attention(query, key, value, self.valid[:, None, None, :], dropout).transpose(1, 2)

    def flash(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        from torch.nn.attention.varlen import varlen_attn

        rows = [x.flatten(0, 1) for x in (query, key, value)]  # [B * T, heads, D]
        attended = varlen_attn(rows[0], rows[1], rows[2], self._starts, self._starts, self._frames, self._frames)
        assert isinstance(attended, Tensor)
        return attended.unflatten(0, query.shape[:2])

    @functools.cached_property
    def _starts(self) -> Tensor:
        """[2 B + 1]: the first row of each sequence and of its padding, and then the end."""
        lengths = self._lengths.clamp(0, self._frames)  # the kernel reads memory unchecked
        sizes = torch.stack([lengths, self._frames - lengths], dim=1).flatten()
        return F.pad(sizes.cumsum(0), (1, 0)).int()


@functools.cache
def flash_works(device: torch.device, dtype: torch.dtype, head_dim: int) -> bool:
    """Whether flash attention takes such heads on `device`, and agrees with masked attention. Warns if it differs."""
    if dtype not in HALF or head_dim % 8 or head_dim > 256 or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    try:
        with ThreadPoolExecutor(1) as thread:  # out of reach of the caller's autocast, inference mode and checkpointing
            thread.submit(_compare, device, dtype, head_dim).result()
    except Exception as error:  # a build of torch without it, or a wrong result
        warnings.warn(
            f"Flash attention failed its self-check on {device}, so masked attention runs instead. "
            f"{type(error).__name__}: {error}",
            RuntimeWarning,
            stacklevel=2,
        )
        return False
    return True


def _compare(device: torch.device, dtype: torch.dtype, head_dim: int) -> None:
    """On more frames than a block of the kernel has, with and without padding."""
    attention = PaddedAttention(torch.tensor([160, 1, 131, 160], device=device), 160)
    values = torch.randn(4, 160, 4, 2, head_dim, generator=torch.Generator().manual_seed(0), device="cpu")
    values = values.to(device, dtype).requires_grad_()
    results = []
    for attend, inputs in (attention.flash, values), (attention.masked, values.float()):
        query, key, value, weights = inputs.unbind(2)
        attended = attend(query, key, value).where(attention.valid[:, :, None, None], 0.0).float()
        results.append([attended, *torch.autograd.grad((attended * weights).sum(), values)])
    torch.testing.assert_close(*results, rtol=0.05, atol=0.1)
