"""Levenshtein's table in Triton. One program takes one pair, and keeps a row of the table in registers."""

import triton
import triton.language as tl
from torch import Tensor

from runtime.kernels.triton_tools import block_for, launch, shifted


def distances(hypotheses: Tensor, references: Tensor, hypothesis_lengths: Tensor, reference_lengths: Tensor) -> Tensor:
    results, widths = hypotheses.new_empty(len(hypotheses)), (hypotheses.shape[1], references.shape[1])
    tensors = hypotheses, references, hypothesis_lengths, reference_lengths, results
    launch(_distances, (len(results),), *tensors, *widths, **block_for(references.shape[1] + 1))
    return results


@triton.jit(do_not_specialize=["hypothesis_width", "reference_width"])
def _distances(
    hypotheses: tl.tensor,
    references: tl.tensor,
    hypothesis_lengths: tl.tensor,
    reference_lengths: tl.tensor,
    results: tl.tensor,
    hypothesis_width: tl.tensor,
    reference_width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    b, column = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    rows, last = tl.load(hypothesis_lengths + b), tl.load(reference_lengths + b)
    reference = tl.load(references + b * reference_width + column - 1, (column > 0) & (column <= last), 0)
    row = column
    i = 0
    while i < rows:
        differs = reference != tl.load(hypotheses + b * hypothesis_width + i)
        above = tl.minimum(row + 1, shifted(row, 1, 2**30, BLOCK) + differs.to(tl.int32))
        row = tl.associative_scan(above - column, 0, _smaller) + column  # each step to the right costs 1
        i += 1
    tl.store(results + b, tl.sum(tl.where(column == last, row, 0)))


@triton.jit
def _smaller(first: tl.tensor, second: tl.tensor) -> tl.tensor:
    return tl.minimum(first, second)
