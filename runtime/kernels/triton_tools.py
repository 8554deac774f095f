"""What the Triton kernels share. As on the CPU, paths add up in float64 and only differences meet exp and log.

Two habits run through all of them. Sizes that change from batch to batch are listed under `do_not_specialize`, or
Triton would compile again whenever one is a multiple of 16. And loops are `while` loops, which the compiler never
pipelines, so no load moves across a barrier.
"""

from typing import Any

import torch
import triton
import triton.language as tl

NEGATIVE_INFINITY = tl.constexpr(float("-inf"))


def launch(kernel: Any, grid: tuple[int, ...], *arguments: torch.Tensor | int, **constants: int) -> None:
    """On the device of the first argument, where Triton would take the current one. Tensors must be contiguous."""
    first = arguments[0]
    assert isinstance(first, torch.Tensor)
    assert all(each.is_contiguous() for each in arguments if isinstance(each, torch.Tensor))
    if all(grid):
        with torch.cuda.device_of(first):
            kernel[grid](*arguments, **constants)


def block_for(size: int, most: int | None = None) -> dict[str, int]:
    """`BLOCK`, a power of two that holds `size` elements (or `most`), and `num_warps` to go with it."""
    block = max(32, triton.next_power_of_2(size if most is None else min(size, most)))
    return {"BLOCK": block, "num_warps": min(8, max(1, block // 128))}


@triton.jit
def log_add(first: tl.tensor, second: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """log(e^first + e^second), and the share of that sum that `second` brings."""
    larger = tl.where(first > second, first, second)
    gap = (first - tl.where(first == NEGATIVE_INFINITY, 0.0, second)).to(tl.float32)  # two -inf make no NaN
    ratio = tl.exp(-tl.abs(gap))
    return larger + tl.log(1 + ratio), tl.where(gap > 0, ratio, 1.0) / (1 + ratio)


@triton.jit
def shifted(values: tl.tensor, steps: tl.constexpr, fill: tl.constexpr, BLOCK: tl.constexpr) -> tl.tensor:
    """Moved by `steps` towards the end of the block, with `fill` coming in."""
    source = tl.arange(0, BLOCK) - steps
    inside = (source >= 0) & (source < BLOCK)
    return tl.where(inside, tl.gather(values, tl.where(inside, source, 0), 0), fill)


@triton.jit
def is_finite(value: tl.tensor) -> tl.tensor:
    return -tl.abs(value) > NEGATIVE_INFINITY
