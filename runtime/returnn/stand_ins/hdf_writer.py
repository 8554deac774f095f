"""The writer with which forward hooks dump their outputs."""

import pickle
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from runtime.errors import MeropeError
from runtime.formats.hdf import INPUTS, write_hdf
from runtime.formats.text import FilePath
from runtime.returnn.imports import install_advice


class SimpleHDFWriter:
    """The sequences wait in a temporary file, and `filename` appears on `close`."""

    def __init__(
        self,
        filename: FilePath,
        dim: int | None,
        labels: Sequence[str] | None = None,
        ndim: int | None = None,
        extra_type: Mapping[str, object] | None = None,
    ) -> None:
        """`ndim` and `extra_type` follow from the arrays."""
        self.filename, self._classes = filename, labels or dim
        self._waiting, self._count = tempfile.TemporaryFile(), 0  # noqa: SIM115

    def insert_batch(
        self, inputs: Any, seq_len: Any, seq_tag: Sequence[str], extra: Mapping[str, Any] | None = None
    ) -> None:
        """`inputs` is [B, T, ...]. `seq_len` is [B], or a dict that has it for the axis 0."""
        if isinstance(seq_len, Mapping):
            if list(seq_len) != [0]:
                raise MeropeError(f"Merope's SimpleHDFWriter takes one dynamic axis. For more, {install_advice()}")
            seq_len = seq_len[0]
        for row, (tag, length) in enumerate(zip(seq_tag, seq_len, strict=True)):
            streams = {key: np.asarray(values[row]) for key, values in (extra or {}).items()}
            pickle.dump((str(tag), {INPUTS: np.asarray(inputs[row][: int(length)]), **streams}), self._waiting)
            self._count += 1

    def close(self) -> None:
        with self._waiting as waiting:
            waiting.seek(0)
            sequences = (pickle.load(waiting) for _ in range(self._count))
            write_hdf(self.filename, sequences, {INPUTS: self._classes} if self._classes else None)
