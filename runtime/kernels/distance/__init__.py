"""Edit distance between label sequences. Each backend's `distances` takes what `edit_distance` does, checked."""

from torch import Tensor

from runtime.kernels.backends import implementation
from runtime.kernels.checks import Lengths, checked_lengths, integers


def edit_distance(
    hypotheses: Tensor, references: Tensor, hypothesis_lengths: Lengths, reference_lengths: Lengths
) -> Tensor:
    """The fewest substitutions, insertions and deletions, [B], between padded labels [B, N] and [B, M]."""
    hypotheses = integers("hypotheses", hypotheses, hypotheses.device)
    references = integers("references", references, hypotheses.device)
    if hypotheses.dim() != 2 or references.dim() != 2 or len(hypotheses) != len(references):
        raise ValueError(
            "hypotheses and references must be padded to shapes [B, N] and [B, M], "
            f"not {list(hypotheses.shape)} and {list(references.shape)}."
        )
    return implementation("edit_distance", hypotheses).distances(
        hypotheses,
        references,
        checked_lengths("hypothesis_lengths", hypothesis_lengths, hypotheses),
        checked_lengths("reference_lengths", reference_lengths, references),
    )
