"""Holding data to what `extern_data` declares."""

from collections.abc import Mapping

import numpy as np

from runtime.data.datasets import Dataset, DatasetWrapper
from runtime.errors import DataError, suggestion
from runtime.frontend import Dim, Tensor


class Declared(DatasetWrapper):
    """The declared streams of `source`, in their declared types. A stream without a time axis is one frame.

    Unless all are `required`, as they are in training, the data may lack some: labels, above all.
    """

    def __init__(self, source: Dataset, templates: Mapping[str, Tensor], required: bool, name: str) -> None:
        super().__init__(source)
        self.name, self.batches = name, source.batches
        present = source.load(0)[1]
        self.templates = {key: template for key, template in templates.items() if key in present}
        if absent := [key for key in templates if key not in present and (required or not self.templates)]:
            raise DataError(f"The model takes {absent[0]!r}, which {name} lacks. {suggestion(absent[0], present)}")
        for key, template in self.templates.items():
            if template.sparse_dim and source.num_classes.get(key, 0) > (template.dim or 0):
                raise DataError(f"{name} has {source.num_classes[key]} classes for {key!r}, not {template.dim}")
        self.load(0)

    def stream_lengths(self, key: str) -> np.ndarray:
        return self.source.stream_lengths(key)

    def for_pass(self, seed: int, data_pass: int) -> Dataset:
        source = self.source.for_pass(seed, data_pass)
        return self if source is self.source else Declared(source, self.templates, True, self.name)

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        tag, stored = self.source.load(index)
        try:
            streams = {key: _conformed(stored[key], template) for key, template in self.templates.items()}
            self._check_shared_lengths(streams)
        except DataError as error:
            raise DataError(f"{self.name}, sequence {tag!r}: {error}") from None
        return tag, streams

    def _check_shared_lengths(self, streams: Mapping[str, np.ndarray]) -> None:
        first_users: dict[Dim, str] = {}
        for key, template in self.templates.items():
            for time in template.dynamic_dims():
                first = first_users.setdefault(time, key)
                if len(streams[first]) != len(streams[key]):
                    raise DataError(
                        f"{first!r} and {key!r} share {time}, but have {len(streams[first])} and {len(streams[key])} "
                        "frames. If they may differ, give each a Dim of its own."
                    )


def _conformed(values: np.ndarray, template: Tensor) -> np.ndarray:
    """Axes of size 1 come and go as needed, so that audio may be declared as [time] or as [time, 1]."""
    frame, has_time = template.frame_shape(), bool(template.dynamic_dims())
    stored = values.shape[1:] if has_time else values.shape
    if [size for size in stored if size != 1] != [size for size in frame if size != 1]:
        raise DataError(f"{template.name!r} has the shape {list(values.shape)}, but is declared as {template.dims[1:]}")
    if values.dtype.kind == "f" and np.dtype(template.dtype).kind != "f":
        raise DataError(f"{template.name!r} holds {values.dtype}, but is declared as {template.dtype}")
    if template.sparse_dim and (outside := values[(values < 0) | (values >= template.dim)]).size:
        raise DataError(f"{template.name!r} holds the index {outside[0]}, but has {template.dim} classes")
    return values.reshape(len(values) if has_time else 1, *frame).astype(template.dtype, copy=False)
