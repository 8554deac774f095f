"""Write a model's outputs to an HDF file, or hand them to the config's callback."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from runtime.data.sources import Needs, open_source
from runtime.errors import MeropeError
from runtime.formats.hdf import INPUTS, write_hdf
from runtime.formats.text import FilePath
from runtime.frontend import TensorDict
from runtime.models.outputs import as_frames
from runtime.specs.configs.forward import ForwardConfig
from runtime.tasks._setup import all_outputs, start_inference

_Sequences = Iterator[tuple[str, TensorDict]]


def run(config: ForwardConfig) -> None:
    model, tokenizer, device = start_inference(config)
    dataset = open_source(config.forward_data, Needs.of(model, config.vocabulary, tokenizer, labelled=False))
    sequences = all_outputs(config, model, dataset, device, config.forward_output_layer)
    if callable(config.forward_callback):
        sequences = config.forward_callback(model.unwrapped(), sequences)
    if config.output_file is None:
        collections.deque(sequences, maxlen=0)
    else:
        _write(config.output_file, sequences)


def _write(path: FilePath, sequences: _Sequences) -> None:
    first = next(sequences)
    main, *others = first[1]
    if INPUTS in others:
        raise MeropeError(f"The main output {main!r} is stored as {INPUTS!r}, so no other can have that name")
    keys = {main: INPUTS} | {name: name for name in others}
    classes = {keys[name]: output.dim for name, output in first[1].items() if output.sparse_dim and output.dim}
    streams = ((tag, _streams(outputs, keys)) for tag, outputs in itertools.chain([first], sequences))
    write_hdf(path, streams, classes)


def _streams(outputs: TensorDict, keys: dict[str, str]) -> dict[str, np.ndarray]:
    for name, output in outputs.items():
        if any(dim.is_dynamic() for dim in output.dims[1:]):
            raise MeropeError(
                f"In an HDF file, only the first axis after the batch can vary, but {name!r} has the dims "
                f"{list(output.dims)}. Reorder them, or write it with a forward_callback."
            )
    return {keys[name]: as_frames(output) for name, output in outputs.items()}
