"""MiniReturnn has no `extern_data`: its steps get each stream in the shape and the type that the dataset gives it."""

from collections.abc import Sequence
from typing import NamedTuple

from runtime.formats.hdf import HdfFile
from runtime.frontend import Dim, Tensor, batch_dim
from runtime.frontend.vocab import Vocab
from runtime.returnn.specs import LmDataset, Streamed
from runtime.specs.sources import HDFDataset, MetaDataset, OggZipDataset

_WIDER = {"uint16": "int32", "uint32": "int64"}  # torch cannot compute with these


class _Stream(NamedTuple):
    dtype: str
    frame: Sequence[int] = ()
    classes: int | None = None


def implied_extern_data(source: object) -> dict[str, Tensor]:
    """Nothing for RETURNN's own datasets, whose arrays pass as they are."""
    templates = {}
    for key, (dtype, frame, classes) in _streams(source).items():
        dims = [batch_dim, Dim(name=f"{key}:time"), *map(Dim, frame)]
        templates[key] = Tensor(key, dims, _WIDER.get(dtype, dtype), sparse_dim=Dim(classes) if classes else None)
    return templates


def _streams(source: object) -> dict[str, _Stream]:
    match source:
        case OggZipDataset(audio=audio, targets=targets):
            streams = {"data": _Stream("float32", [1])} if audio else {}
            if targets:
                streams["classes"] = _Stream("int32", classes=Vocab(targets).num_labels)
            return streams | {"orth": _Stream("uint8")}
        case HDFDataset(files=[first, *_]):
            return {key: _Stream(x.dtype, x.shape) for key, x in HdfFile(first).streams.items() if x.dtype != "string"}
        case LmDataset(add_delayed_seq_data=is_delayed):
            return dict.fromkeys(["data", "delayed"] if is_delayed else ["data"], _Stream("int32"))
        case MetaDataset(datasets=datasets, data_map=data_map):
            parts = {name: _streams(part) for name, part in datasets.items()}
            return {key: parts[name][inner] for key, (name, inner) in data_map.items() if inner in parts[name]}
        case Streamed(dataset=dataset):
            return _streams(dataset)
    return {}
