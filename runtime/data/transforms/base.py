"""What the trainer asks of a transform."""

import abc
import dataclasses
from typing import Protocol

import numpy as np

from runtime import specs
from runtime.data.batch import Attributes
from runtime.data.datasets import Dataset, DatasetWrapper
from runtime.errors import MeropeError
from runtime.parts import build_part
from runtime.text.tokenizer import Tokenizer


@dataclasses.dataclass(frozen=True)
class Draws:
    """The only source of chance for one transform in one pass over the data. Each call starts its numbers anew."""

    seed: int
    data_pass: int
    """Counted from 0. Without `partition_epoch`, each epoch is one."""
    transform: int = 0
    """Its place among the transforms of the training."""

    def for_plan(self) -> np.random.Generator:
        """For what decides lengths. Draw for all utterances at once."""
        return self._generator(0)

    def for_utterance(self, index: int) -> np.random.Generator:
        """For what is drawn while an utterance is read."""
        return self._generator(1 + index)

    def _generator(self, stream: int) -> np.random.Generator:
        seeds = np.random.SeedSequence([self.seed, self.data_pass], spawn_key=(self.transform, stream))
        return np.random.default_rng(seeds)


class Transform(Protocol):
    """A spec's class is built with `(spec)`, and a Ref's target with its options.

    Either also gets the model's `sample_rate` (None without audio) and the `tokenizer`, if its signature names them.
    """

    def __call__(self, source: Dataset, draws: Draws, /) -> Dataset:
        """The data as one pass sees it, with any number of sequences. Batches are planned from its `lengths`.

        Every rank and loader process calls this for itself, so it reads no audio, and depends on its arguments alone.
        """


@dataclasses.dataclass(frozen=True, kw_only=True)
class Example:
    """An utterance on its way into a batch."""

    tag: str
    streams: dict[str, np.ndarray]
    """The samples are "data", as float32, and the labels are "classes", as int64."""
    text: str | None
    attributes: Attributes
    planned_length: int
    """What `plan_lengths` gave for it."""


class UtteranceTransform(abc.ABC):
    """A base for transforms that change each utterance by itself."""

    def plan_lengths(self, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The length that each utterance will have after `apply`: in samples, or for text in labels plus one."""
        return lengths

    @abc.abstractmethod
    def apply(self, example: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The streams that change, as new arrays."""

    def __call__(self, source: Dataset, draws: Draws) -> Dataset:
        return _EachTransformed(source, self, draws)


class _EachTransformed(DatasetWrapper):
    def __init__(self, source: Dataset, transform: UtteranceTransform, draws: Draws) -> None:
        super().__init__(source)
        self.transform, self.draws = transform, draws
        self.lengths = np.asarray(transform.plan_lengths(source.lengths.copy(), draws.for_plan())).astype(np.int64)
        if self.lengths.shape != source.lengths.shape:
            raise MeropeError(f"{type(transform).__name__}.plan_lengths must return one length for each utterance")

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        tag, streams = self.source.load(index)
        example = Example(
            tag=tag,
            streams=streams,
            text=self.text(index),
            attributes=self.attributes(index),
            planned_length=int(self.lengths[index]),
        )
        changed = self.transform.apply(example, self.draws.for_utterance(index))
        if not isinstance(changed, dict):
            raise MeropeError(f'{type(self.transform).__name__}.apply must return a dict, such as {{"data": samples}}')
        for key, values in changed.items():  # NumPy's random numbers would turn float32 into float64
            if key in streams and values.dtype.kind == streams[key].dtype.kind:
                values = values.astype(streams[key].dtype, copy=False)
            streams = {**streams, key: values}
        return tag, streams


def build_transform(spec: specs.Transform | specs.Ref, sample_rate: int | None, tokenizer: Tokenizer) -> Transform:
    return build_part(spec, Transform, offered={"sample_rate": sample_rate, "tokenizer": tokenizer})
