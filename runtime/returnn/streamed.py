"""Any of RETURNN's datasets in our trainer, and any dataset under RETURNN's own chunking or batching."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from runtime.data.batching import SequenceOrder
from runtime.data.datasets import Dataset, DatasetWrapper
from runtime.data.sources import Needs, open_source
from runtime.returnn.specs import Streamed
from runtime.returnn.spool import Item, Spool
from runtime.specs.sources import Source

_Sequence = dict[str, Any]
_POSITION_KEYS = ("seq_tag", "seq_idx", "epoch", "num_seqs", "complete_frac")
_PREVIEW = 0
"""Stands for the first sequence alone, by which the data is checked before a training."""


def open_streamed(source: Streamed, needs: Needs) -> Dataset:
    name = "The training data" if source.is_train else "A dataset"
    spool = Spool(_Reader(source, needs).items, name)
    return _Epochs(spool) if source.is_train else spool.epoch(1)


class _Epochs(DatasetWrapper):
    """Each of their epochs is one of our passes, taken in the order in which it comes."""

    def __init__(self, spool: Spool) -> None:
        super().__init__(spool.epoch(_PREVIEW))
        self._spool = spool

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        return self._spool.epoch(data_pass + 1, and_next=True)


class _Pipe(torch.utils.data.IterDataPipe):
    def __init__(self, sequences: Callable[[], Iterator[_Sequence]]) -> None:
        self._sequences = sequences

    def __iter__(self) -> Iterator[_Sequence]:
        return self._sequences()


class _Reader:
    def __init__(self, spec: Streamed, needs: Needs) -> None:
        self.spec, self.needs = spec, needs

    def items(self, epoch: int) -> Iterable[Item]:
        spec = self.spec
        if epoch == _PREVIEW:
            return [self._item(sequence, None) for sequence in itertools.islice(self._sequences(1), 1)]
        pipe: Any = _Pipe(functools.partial(self._sequences, epoch))
        if spec.chunking:
            from returnn.torch.data.pipeline import ChunkingIterDataPipe

            pipe = ChunkingIterDataPipe(pipe, **spec.chunking)
        if spec.batching is None:
            return (self._item(sequence, None) for sequence in pipe)
        batches = enumerate(spec.batching(pipe, train=spec.is_train))
        return (self._item(sequence, number) for number, batch in batches for sequence in batch)

    def _item(self, sequence: _Sequence, batch: int | None) -> Item:
        wanted = self.needs.extern_data or sequence
        arrays = {key: np.asarray(values) for key, values in sequence.items() if key not in _POSITION_KEYS}
        strings = {key: values.tolist() for key, values in arrays.items() if values.dtype.kind in "OSU"}
        streams = {key: np.atleast_1d(values) for key, values in arrays.items() if key in wanted and key not in strings}
        return Item(str(sequence["seq_tag"]), streams, strings, batch)

    def _sequences(self, epoch: int) -> Iterator[_Sequence]:
        """In the form that their batching takes."""
        read = self._ours if isinstance(self.spec.dataset, Source) else self._theirs
        for index, (tag, streams, done) in enumerate(read(epoch)):
            lengths = {key: len(values) for key, values in streams.items() if np.ndim(values)}
            if all(self._is_within_limits(key, length) for key, length in lengths.items()):
                position = {"seq_tag": tag, "seq_idx": index, "epoch": epoch, "num_seqs": -1, "complete_frac": done}
                yield streams | {key: np.array(value) for key, value in position.items()}

    def _is_within_limits(self, key: str, length: int) -> bool:
        limits: tuple[Any, Any] = (self.spec.min_lengths, self.spec.max_lengths)
        least, most = (limit.get(key) if isinstance(limit, Mapping) else limit for limit in limits)
        return (least or 0) <= length <= (most or length)

    @functools.cached_property
    def _dataset(self) -> Any:
        if isinstance(self.spec.dataset, Source):
            return open_source(self.spec.dataset, self.needs)
        from returnn.datasets.basic import init_dataset

        return init_dataset(self.spec.dataset, default_kwargs={"name": "train" if self.spec.is_train else "dev"})

    def _ours(self, epoch: int) -> Iterator[tuple[str, _Sequence, float]]:
        spec = self.spec
        data_pass, part = divmod(epoch - 1, spec.partition_epoch)
        dataset = self._dataset.for_pass(spec.seed, data_pass)
        order = SequenceOrder(dataset.lengths, spec.ordering, np.random.default_rng([spec.seed, data_pass]))
        indices = order.part(part, spec.partition_epoch).tolist()
        for count, index in enumerate(indices, 1):
            tag, streams = dataset.load(index)
            yield tag, streams, count / len(indices)

    def _theirs(self, epoch: int) -> Iterator[tuple[str, _Sequence, float]]:
        dataset = self._dataset
        dataset.init_seq_order(epoch=epoch)
        keys = dataset.get_data_keys()
        for index in itertools.takewhile(dataset.is_less_than_num_seqs, itertools.count()):
            dataset.load_seqs(index, index + 1)
            yield dataset.get_tag(index), {key: dataset.get_data(index, key) for key in keys}, -1.0
