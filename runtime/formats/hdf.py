"""RETURNN's HDF files: named streams of arrays, with all sequences laid end to end along the first axis."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import h5py
import numpy as np
import numpy.typing as npt

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.text import FilePath

INPUTS = "data"  # the stream that is stored as "inputs"; all others are "targets"

# A small HDF file can declare arrays of any size.
MAX_SEQUENCES = 100_000_000
MAX_ARRAY_BYTES = 1 << 31  # of one sequence, or of the table of lengths, tags or labels

_NAMES_AT_ONCE = 1 << 16
_FEW_NAMES = 1_000_000
_WRITE_BUFFER_BYTES = 1 << 24

# A file appears by rename and never changes, so it needs no lock. Some Lustre and NFS mounts would refuse one.
_LOCKING = False


@dataclasses.dataclass(frozen=True)
class Stream:
    """What all sequences of one key have in common."""

    dim: int  # the number of classes if `shape` is empty, else the size of a feature vector
    shape: tuple[int, ...]  # of one frame
    dtype: str
    labels: list[str]  # names of the classes; often empty


class HdfFile:
    """An open file. `file[i]` or `file[tag]` reads one sequence, as arrays of shape [time, ...] by key."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        with self._reading(), contextlib.ExitStack() as on_failure:
            self._file = on_failure.enter_context(h5py.File(path, "r", locking=_LOCKING))
            self._refuse_outside_data()
            self._arrays = self._find_arrays()
            self.streams = {key: self._describe(key) for key in self._arrays}
            self.tags = self._read_names("seqTags")
            self.lengths = self._read_lengths()  # frames by key, each of shape [sequences]
            self._ends = {key: np.cumsum(lengths) for key, lengths in self.lengths.items()}
            on_failure.pop_all()

    def __len__(self) -> int:
        return len(self.tags)

    def __getitem__(self, which: int | str) -> dict[str, np.ndarray]:
        position = self._positions[which] if isinstance(which, str) else range(len(self))[which]
        sequence = {}
        with self._reading():
            for key, array in self._arrays.items():
                end, length = int(self._ends[key][position]), int(self.lengths[key][position])
                sequence[key] = self._read_rows(array, end - length, end)
        return sequence

    def items(self) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        return ((tag, self[position]) for position, tag in enumerate(self.tags))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {tag: position for position, tag in enumerate(self.tags)}

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (DataError, FileNotFoundError, PermissionError):
            raise
        except (OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
            raise DataError(f"{self.path} is damaged, or not in RETURNN's HDF layout: {error}") from None

    def _refuse_outside_data(self) -> None:
        names: list[str] = []
        self._file.visit_links(names.append)  # h5py cannot pass on an exception from its callback
        for name in names:
            link = self._file.get(name, getlink=True)
            member = self._file.get(name) if isinstance(link, h5py.HardLink) else None
            is_stored_outside = isinstance(member, h5py.Dataset) and (member.external or member.is_virtual)
            if is_stored_outside or isinstance(link, h5py.ExternalLink):
                raise DataError(f"{self.path}: {name} refers to another file, which is not followed. Store it inside.")

    def _find_arrays(self) -> dict[str, h5py.Dataset]:
        """In the order of the columns of `seqLengths`."""
        inputs = {INPUTS: self._file["inputs"]} if "inputs" in self._file else {}
        targets = dict(sorted(self._file.get("targets/data", {}).items()))
        if inputs and INPUTS in targets:
            raise DataError(f"{self.path} has both inputs and a target named {INPUTS!r}. Rename the target.")
        return inputs | targets

    def _describe(self, key: str) -> Stream:
        array = self._arrays[key]
        if array.name == "/inputs":
            declared, labels = self._file.attrs.get("inputPattSize") if array.ndim == 1 else None, "labels"
        else:
            sizes = self._file["targets/size"].attrs if "targets/size" in self._file else {}
            declared, labels = sizes.get(key), f"targets/labels/{key}"
        if declared is None:
            declared = array.shape[-1] if array.ndim > 1 else 1
        names = self._read_names(labels) if labels in self._file else []
        return Stream(
            dim=int(np.ravel(declared)[0]),  # [dim, ndim], or in old files dim alone
            shape=array.shape[1:],
            dtype="string" if h5py.check_string_dtype(array.dtype) else str(array.dtype),
            labels=[] if names == ["dummy-label"] else names,
        )

    def _read_lengths(self) -> dict[str, np.ndarray]:
        stored = self._file["seqLengths"]
        self._check_size(stored, len(stored))
        if len(stored) != len(self.tags):
            raise DataError(f"{self.path} has {len(self.tags)} tags, but the lengths of {len(stored)} sequences.")
        table = self._read_rows(stored, 0, len(stored)).astype(np.int64)
        if table.ndim == 1:  # in very old files all streams have the same lengths
            table = np.repeat(table[:, None], len(self._arrays), axis=1)
        lengths = {key: table[:, column] for column, key in enumerate(self._arrays)}
        for key, array in self._arrays.items():
            if (lengths[key] < 0).any() or lengths[key].sum(dtype=np.float64) > len(array):
                raise DataError(f"{self.path}: the lengths of {key!r} do not fit its {len(array)} frames.")
        return lengths

    def _read_names(self, name: str) -> list[str]:
        array = self._file[name]
        if len(array) > MAX_SEQUENCES:
            raise DataError(f"{self.path}: {name} has more than {MAX_SEQUENCES:,} entries. Split the file.")
        self._check_size(array, len(array))
        names: list[str] = []
        for first in range(0, len(array), _NAMES_AT_ONCE):
            block = [str(each) for each in self._read_rows(array, first, min(first + _NAMES_AT_ONCE, len(array)))]
            if len(array) > _FEW_NAMES and len(block) == _NAMES_AT_ONCE and len(set(block)) == 1:  # never written
                raise DataError(
                    f"{self.path}: {name} declares {len(array):,} entries, but from entry {first:,} they are all "
                    f"{block[0]!r:.40}. The file is unfinished or damaged. Write it again."
                )
            names += block
        return names

    def _check_size(self, array: h5py.Dataset, rows: int) -> None:
        if rows * (array.nbytes // max(len(array), 1)) > MAX_ARRAY_BYTES:
            raise DataError(f"{self.path}: {array.name} would take more than {MAX_ARRAY_BYTES:,} bytes at once.")

    def _read_rows(self, array: h5py.Dataset, begin: int, end: int) -> np.ndarray:
        self._check_size(array, end - begin)
        rows = array[begin:end]
        if h5py.check_string_dtype(array.dtype):
            return np.frompyfunc(lambda text: text.partition(b"\0")[0].decode("utf-8", "replace"), 1, 1)(rows)
        if rows.dtype.kind not in "biuf":
            raise DataError(f"{self.path}: {array.name} holds {rows.dtype}, and not numbers or strings.")
        return rows


def write_hdf(
    path: FilePath,
    sequences: Iterable[tuple[str, Mapping[str, npt.ArrayLike]]],
    classes: Mapping[str, int | Sequence[str]] | None = None,
) -> None:
    """Write pairs of a tag and arrays of shape [time, ...] by key, as they come. The main key is "data".

    `classes` gives the number of classes, or their names, for keys whose arrays are indices of shape [time].
    Without it, that number is one more than the largest index.
    """
    with atomic_path(path) as partial, h5py.File(partial, "w", locking=_LOCKING) as file:
        writers: dict[str, _StreamWriter] = {}
        tags: list[str] = []
        for tag, arrays in sequences:
            if not tags:
                keys = sorted(arrays, key=lambda key: (key != INPUTS, key))
                writers = {key: _StreamWriter(file, key) for key in keys}
            if arrays.keys() != writers.keys():
                raise DataError(f"{tag!r} has the keys {sorted(arrays)}, but {tags[0]!r} has {sorted(writers)}.")
            tags.append(tag)
            for key, writer in writers.items():
                writer.append(np.atleast_1d(arrays[key]), tag)
        for key, writer in writers.items():
            writer.finish((classes or {}).get(key))
        columns = [writer.lengths for writer in writers.values()]
        if "targets" not in file:  # RETURNN then expects a column for targets all the same
            columns.append([0] * len(tags))
        file["seqLengths"] = np.array(columns, dtype=np.int32).T
        file.create_dataset("seqTags", data=tags, shape=len(tags), dtype=h5py.string_dtype())
        file.attrs["numSeqs"] = len(tags)


class _StreamWriter:
    """Appends to one growing array. It buffers, since each write to HDF is slow."""

    def __init__(self, file: h5py.File, key: str) -> None:
        self.lengths: list[int] = []
        self._file = file
        self._key = key
        self._array: Any = None  # made from the first sequence with a frame, since `[]` tells no type
        self._buffer: list[np.ndarray] = []
        self._buffered_bytes = 0
        self._largest_index = 0
        self._last = np.zeros(0, np.int32)

    def append(self, frames: np.ndarray, tag: str) -> None:
        self.lengths.append(len(frames))
        self._last = frames = frames.astype(h5py.string_dtype()) if frames.dtype.kind in "OSU" else frames
        if not len(frames):
            return
        self._create_array()
        if frames.shape[1:] != self._array.shape[1:] or not np.can_cast(frames.dtype, self._array.dtype, "same_kind"):
            raise DataError(
                f"{tag!r}: {self._key!r} has frames of shape {frames.shape[1:]} and type {frames.dtype}, "
                f"but earlier ones are {self._array.shape[1:]} and {self._array.dtype}."
            )
        if frames.ndim == 1 and frames.dtype.kind in "iu":
            self._largest_index = max(self._largest_index, int(frames.max()))
        if self._array.dtype.kind in "iu" and (frames.astype(self._array.dtype) != frames).any():
            raise DataError(f"{tag!r}: {self._key!r} has values beyond {self._array.dtype}, the type of earlier ones.")
        self._buffer.append(frames.copy())
        self._buffered_bytes += frames.nbytes
        if self._buffered_bytes > _WRITE_BUFFER_BYTES:
            self._flush()

    def finish(self, classes: int | Sequence[str] | None) -> None:
        self._create_array()
        self._flush()
        labels = list(classes) if isinstance(classes, Sequence) else []
        count = len(classes) if isinstance(classes, Sequence) else classes or self._largest_index + 1
        if self._largest_index >= count:
            raise DataError(f"{self._key!r} has {count} classes, but holds the index {self._largest_index}.")
        dim = count if self._array.ndim == 1 else self._array.shape[-1]
        if self._key == INPUTS:
            self._file.attrs["inputPattSize"] = dim
        else:
            self._file.require_group("targets/size").attrs[self._key] = [dim, self._array.ndim]
        name = "labels" if self._key == INPUTS else f"targets/labels/{self._key}"
        self._file.create_dataset(name, data=labels, shape=len(labels), dtype=h5py.string_dtype())

    def _create_array(self) -> None:
        if self._array is None:
            name = "inputs" if self._key == INPUTS else f"targets/data/{self._key}"
            frame = self._last.shape[1:]
            self._array = self._file.create_dataset(name, (0, *frame), self._last.dtype, maxshape=(None, *frame))

    def _flush(self) -> None:
        if self._buffer:
            frames = np.concatenate(self._buffer)
            self._array.resize(len(self._array) + len(frames), axis=0)
            self._array[-len(frames) :] = frames
            self._buffer, self._buffered_bytes = [], 0
