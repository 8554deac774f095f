import functools

import pytest
import torch

from runtime.kernels import edit_distance
from tests.test_runtime.test_kernels.support import SEEDS


@functools.cache
def recursive(first, second):
    if not first or not second:
        return len(first + second)
    substituted = recursive(first[1:], second[1:]) + (first[0] != second[0])
    return min(substituted, recursive(first[1:], second) + 1, recursive(first, second[1:]) + 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_equals_the_definition(device, seed):
    torch.manual_seed(seed)
    hypotheses, references = torch.randint(-2, 2, (5, 8 + seed)), torch.randint(-2, 2, (5, 33 - seed))
    lengths = [0, 0, 5, 8 + seed, 7], [0, 4, 0, 33 - seed, 6]
    rows = zip(hypotheses.tolist(), references.tolist(), *lengths, strict=True)
    expected = [recursive(tuple(hypothesis[:n]), tuple(reference[:m])) for hypothesis, reference, n, m in rows]
    assert edit_distance(hypotheses.to(device), references.int(), *lengths).tolist() == expected


def test_sequences_of_no_width(device):
    nothing, labels = torch.zeros(1, 0, dtype=int, device=device), torch.ones(1, 3, dtype=int, device=device)
    assert edit_distance(nothing, labels, [0], [3]).tolist() == edit_distance(labels, nothing, [3], [0]).tolist() == [3]


def test_a_length_beyond_the_labels_is_refused():
    with pytest.raises(ValueError, match=r"reference_lengths\[0\] is 3"):
        edit_distance(torch.ones(1, 4, dtype=int), torch.ones(1, 2, dtype=int), [4], [3])
