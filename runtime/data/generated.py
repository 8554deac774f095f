"""Making up data that fits `extern_data`, and the model that declares it."""

import contextlib
import math
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from runtime.data.batch import INPUT, Attributes, Batch
from runtime.data.datasets import Dataset, generated_attributes
from runtime.data.loader import load_batch
from runtime.frontend import Dim, Tensor

if TYPE_CHECKING:
    from runtime.models.base import Model

_LABEL_COUNTS = (4, 3, 2)

_Lengths = Mapping[Dim, tuple[int, ...]]
"""For each time axis, the lengths that sequences take in turn."""


class GeneratedStreams(Dataset):
    """Random values. By default labels are few and frames many, so that a model that subsamples can align them."""

    def __init__(self, size: int, templates: Mapping[str, Tensor], times: _Lengths | None = None) -> None:
        self.templates, self.times = templates, times or _usual_lengths(templates)
        self.lengths = np.resize(np.max([*self.times.values(), [1] * len(_LABEL_COUNTS)], axis=0), size)

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        rng, streams = np.random.default_rng(index), {}
        for key, template in self.templates.items():
            frames = [self.times[time][index % len(_LABEL_COUNTS)] for time in template.dynamic_dims()]
            shape = [*(frames or [1]), *template.frame_shape()]
            if template.sparse_dim and template.dim:  # neither the first nor the last class, where blanks usually are
                margin = int(template.dim > 2)
                values: np.ndarray = rng.integers(margin, template.dim - margin, size=shape)
            else:
                values = rng.normal(scale=0.1, size=shape)
            streams[key] = values.astype(template.dtype)
        return f"generated-{index}", streams

    def attributes(self, index: int) -> Attributes:
        return generated_attributes(index)


def fitting_streams(size: int, model: "Model", labelled: bool) -> GeneratedStreams:
    """`extern_data` need not say that there is a label for each frame, or for every fourth. So the model is tried.

    If no lengths suit it, those are taken with which it gets furthest, so that the error that follows is its own.
    """
    templates, attempts = model.extern_data or {}, []
    if len(_usual_lengths(templates)) < 2:
        return GeneratedStreams(size, templates)
    step = model.losses if labelled else model.outputs
    device = next(model.parameters(), torch.empty(0)).device

    def attempt(times: _Lengths, rows: range) -> list[int] | None:
        return _place_of_failure(step, load_batch(GeneratedStreams(size, templates, times), rows).to(device))

    with _evaluating(model):
        for times in _candidates(model, templates, attempt):
            if (place := attempt(times, range(2))) is None:
                return GeneratedStreams(size, templates, times)
            attempts.append((place, times))
    return GeneratedStreams(size, templates, max(attempts, key=lambda pair: pair[0])[1])


def _usual_lengths(templates: Mapping[str, Tensor]) -> _Lengths:
    """A stream with one number for each frame is taken for audio."""
    factors: dict[Dim, int] = {}
    for template in templates.values():
        factor = 1 if template.sparse_dim else 4000 if math.prod(template.frame_shape()) == 1 else 25
        for time in template.dynamic_dims():
            factors[time] = max(factor, factors.get(time, 1))
    return {time: tuple(factor * count for count in _LABEL_COUNTS) for time, factor in factors.items()}


def _candidates(
    model: "Model", templates: Mapping[str, Tensor], attempt: Callable[[_Lengths, range], object]
) -> Iterator[_Lengths]:
    """The usual lengths. Then each axis but the input's, and all of them, as long as what some module puts out."""
    yield (usual := _usual_lengths(templates))
    leader = next(iter([*(templates[INPUT].dynamic_dims() if INPUT in templates else ()), *usual]))
    others, seen = [time for time in usual if time is not leader], []
    for row, frames in enumerate(usual[leader]):
        with _watching_sizes(model) as sizes:
            attempt(usual, range(row, row + 1))
        seen.append([frames, *sizes])
    varying = [lengths for lengths in zip(*seen, strict=False) if len(set(lengths)) > 1]
    for lengths in dict.fromkeys(reversed(varying)):
        for followers in dict.fromkeys([*((time,) for time in others), tuple(others)]):
            yield {**usual, **dict.fromkeys(followers, lengths)}


def _place_of_failure(step: Callable[[Batch], object], batch: Batch) -> list[int] | None:
    """The line in each function on the way to the error, if there is one."""
    try:
        step(batch)
    except Exception as error:
        return [line for _, line in traceback.walk_tb(error.__traceback__)]
    return None


@contextlib.contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Trying the model must change nothing in it."""
    modes = {module: module.training for module in (model, *model.modules())}
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


@contextlib.contextmanager
def _watching_sizes(model: torch.nn.Module) -> Iterator[list[int]]:
    """The size of each axis of each module's output, in the order in which they are computed."""
    sizes: list[int] = []

    def record(_module: object, _inputs: object, output: object) -> None:
        sizes.extend(size for leaf in tree_leaves(output) if isinstance(leaf, torch.Tensor) for size in leaf.shape)

    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            if not isinstance(module, torch.jit.ScriptModule):  # which takes no hooks
                hooks.enter_context(module.register_forward_hook(record))
        yield sizes
