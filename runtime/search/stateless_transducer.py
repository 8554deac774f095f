"""A transducer with a stateless predictor as compiled searches run it: one hypothesis at a time, without torch.

Each matrix product follows a ReLU, so about half of its inputs are zero. Skipping their weights makes a product with
one vector about as cheap as its share of a large batch would be.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy import float32
from torch import Tensor, nn

from runtime.jit import jit
from runtime.kernels.vector_math import exp, maximum

_LANES = 16  # float32 values in a cache line

# Not inlined into the searches, so that only these loops may reorder their sums.
_vectorised = jit(_nrt=False, fastmath={"reassoc", "contract"})


class StatelessTransducer(NamedTuple):
    """logits = joint_output(relu(project_frames(frame) + label_projection(relu(mix(embedding(last labels))))))"""

    project_frames: Callable[[Tensor], Tensor]
    silent_frame: Tensor  # [J]: the projection of a frame of zeros
    embedding: nn.Embedding
    mix: nn.Linear
    label_projection: nn.Linear  # without a bias
    joint_output: nn.Linear


class Weights(NamedTuple):
    """Rows are padded to whole cache lines, with outputs that nothing reads."""

    classes: int  # V+1
    mixed: np.ndarray  # [context, V+1, D]: what a label adds to `mix` from each place, the latest first
    label_projection: np.ndarray  # [D, J]
    joint_output: np.ndarray  # [J, V+1]
    joint_bias: np.ndarray  # [V+1]
    silent_frame: np.ndarray  # [J]


class Scratch(NamedTuple):
    """One for each thread."""

    hidden: np.ndarray  # [max(D, J)]
    active: np.ndarray  # the same size: the units of `hidden` that pass the ReLU
    last_labels: np.ndarray  # [context], the latest first; class V stands before the first label


@torch.no_grad()
def copy_weights(layers: StatelessTransducer) -> Weights:
    embeddings = layers.embedding.weight.float()  # [V+1, D]
    by_place = layers.mix.weight.float().split(embeddings.shape[1], dim=1)  # `context` times [D, D], the oldest first
    mixed = torch.stack([embeddings @ weight.T for weight in reversed(by_place)])
    mixed[0] += layers.mix.bias
    return Weights(
        len(embeddings),
        mixed.numpy(),
        _padded(layers.label_projection.weight.T),
        _padded(layers.joint_output.weight.T),
        _padded(layers.joint_output.bias),
        _padded(layers.silent_frame),
    )


def _padded(values: Tensor) -> np.ndarray:
    return F.pad(values.float(), (0, -values.shape[-1] % _LANES)).contiguous().numpy()


def new_rows(rows: int, like: np.ndarray) -> np.ndarray:
    """[rows, N] for the outputs of the matrix `like` [..., N]. Unlike NumPy, torch starts at a cache line."""
    return torch.empty(rows, like.shape[-1], dtype=torch.float32, device="cpu").numpy()


def new_scratch(weights: Weights) -> Scratch:
    units = max(len(weights.label_projection), len(weights.joint_output))
    start = np.full(len(weights.mixed), weights.classes - 1)
    return Scratch(np.empty(units, float32), np.empty(units, np.uint32), start)


@_vectorised
def predict(weights: Weights, scratch: Scratch, prediction: np.ndarray) -> None:
    """Fills `prediction` [J] from `scratch.last_labels`."""
    hidden = scratch.hidden
    for unit in range(len(hidden)):
        hidden[unit] = 0
    for place in range(len(weights.mixed)):
        mixed = weights.mixed[place, scratch.last_labels[place]]
        for unit in range(len(mixed)):
            hidden[unit] += mixed[unit]
    for unit in range(len(prediction)):
        prediction[unit] = 0
    _add_relu_product(hidden, weights.label_projection, scratch.active, prediction)


@_vectorised
def join(weights: Weights, scratch: Scratch, frame: np.ndarray, prediction: np.ndarray, logits: np.ndarray) -> None:
    """Fills `logits` [V+1] from a projected `frame` [J] and a `prediction` [J]."""
    hidden, bias = scratch.hidden, weights.joint_bias
    for unit in range(len(weights.joint_output)):
        hidden[unit] = frame[unit] + prediction[unit]
    for v in range(len(logits)):
        logits[v] = bias[v]
    _add_relu_product(hidden, weights.joint_output, scratch.active, logits)


@_vectorised
def log_softmax(logits: np.ndarray) -> None:
    """In place."""
    largest, total = maximum(logits), float32(0)
    for v in range(len(logits)):
        logits[v] -= largest
        total += exp(logits[v])
    log_total = np.log(total)
    for v in range(len(logits)):
        logits[v] -= log_total


@_vectorised
def _add_relu_product(hidden: np.ndarray, matrix: np.ndarray, active: np.ndarray, output: np.ndarray) -> None:
    """`output` [N] += relu(`hidden` [D]) @ `matrix` [D, N]."""
    count = 0
    for unit in range(len(matrix)):
        active[count] = unit
        count += not hidden[unit] <= 0  # NaN passes too
    whole = count - count % 4
    for first in range(0, whole, 4):  # four rows at once, so that `output` is read and written less often
        a, b, c, d = active[first], active[first + 1], active[first + 2], active[first + 3]
        x_a, x_b, x_c, x_d = hidden[a], hidden[b], hidden[c], hidden[d]
        row_a, row_b, row_c, row_d = matrix[a], matrix[b], matrix[c], matrix[d]
        for n in range(len(output)):
            output[n] += x_a * row_a[n] + x_b * row_b[n] + x_c * row_c[n] + x_d * row_d[n]
    for unit in active[whole:count]:
        x, row = hidden[unit], matrix[unit]
        for n in range(len(output)):
            output[n] += x * row[n]
