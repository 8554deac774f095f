"""RapidFuzz's bit-parallel algorithm, which a kernel of our own would hardly beat."""

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor


def distances(hypotheses: Tensor, references: Tensor, hypothesis_lengths: Tensor, reference_lengths: Tensor) -> Tensor:
    pairs = zip(_unpadded(hypotheses, hypothesis_lengths), _unpadded(references, reference_lengths), strict=True)
    return torch.tensor([Levenshtein.distance(*pair) for pair in pairs], dtype=torch.int64)


def _unpadded(labels: Tensor, lengths: Tensor) -> list[list[int]]:
    return [row[:length] for row, length in zip(labels.tolist(), lengths.tolist(), strict=True)]
