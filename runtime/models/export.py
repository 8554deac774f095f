"""Export to ONNX. The file appears only after onnxruntime has agreed with torch on batches of other shapes."""

import contextlib
import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from runtime.data.batch import INPUT, TARGET, Batch
from runtime.data.loader import load_batch
from runtime.data.sources import Needs, generated_data
from runtime.data.tokenizer import Tokenizer
from runtime.errors import MeropeError
from runtime.extras import import_extra
from runtime.formats.atomic import atomic_path, write_text
from runtime.formats.text import FilePath

log = logging.getLogger(__name__)

_TRACED, _CHECKED = [1, 2], ([2, 0, 1], [2])  # generated sequences: the check sees other sizes on both axes
_TOLERANCE = 1e-3


def export_model(model: Any, tokenizer: Tokenizer, onnx_file: FilePath | None, graph_file: FilePath | None) -> None:
    """`model` is on the CPU, in evaluation mode."""
    onnxruntime, _ = import_extra("onnxruntime", "onnx"), import_extra("onnxscript", "onnx")
    data = generated_data(3, Needs.of(model, None, tokenizer))
    graph = _Graph(model, load_batch(data, _TRACED)).eval()
    program = _trace(graph, graph.inputs(load_batch(data, _TRACED)))
    if graph_file is not None:
        write_text(
            graph_file, f"# Modules\n\n{getattr(model, 'network', model)}\n\n# Operations\n\n{program.model.graph}\n"
        )
    if onnx_file is None:
        return
    program.model.metadata_props.update(_metadata(model, tokenizer))
    with atomic_path(onnx_file) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        difference = max(_compare(graph, session, graph.inputs(load_batch(data, rows))) for rows in _CHECKED)
    log.info("Wrote %s. onnxruntime differs from torch by at most %.1e.", onnx_file, difference)


class _Graph(nn.Module):
    """The model as a function of plain tensors: each stream of the data, and the lengths of those that vary."""

    def __init__(self, model: Any, example: Batch) -> None:
        super().__init__()
        self.model = model
        self.streams = [key for key in example.data if key != TARGET] or [TARGET]
        templates = getattr(model, "extern_data", {})
        self.varying = [key for key in self.streams if key not in templates or templates[key].dynamic_dims()]
        self.input_names = [*self.streams, *(f"{key}_lengths" for key in self.varying)]

    def inputs(self, batch: Batch) -> dict[str, Tensor]:
        values = [batch.data[key] if key in self.varying else batch.data[key][:, 0] for key in self.streams]
        return dict(zip(self.input_names, [*values, *(batch.lengths[key] for key in self.varying)], strict=True))

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        model, lengths = self.model, {key: inputs[f"{key}_lengths"] for key in self.varying}
        if hasattr(model, "outputs"):
            data = {key: inputs[key] if key in self.varying else inputs[key][:, None] for key in self.streams}
            return _with_lengths(model.outputs(Batch([], data, lengths)))
        if hasattr(model, "encode"):
            encoded, frames = model.encode(inputs[INPUT], lengths[INPUT])
            has_ctc = hasattr(model, "ctc_log_probs") and getattr(model, "ctc_output", True) is not None
            scores = {"output": model.ctc_log_probs(encoded)} if has_ctc else {}
            return {**scores, "encoder": encoded, "output_lengths": frames}
        raise MeropeError(f"{type(model).__name__} cannot be exported: it is no model of audio, nor has outputs(batch)")


def _with_lengths(outputs: Mapping[str, Any]) -> dict[str, Tensor]:
    tensors = {}
    for name, output in outputs.items():
        tensors[name] = output.raw_tensor
        for number, dim in enumerate(output.dynamic_dims(), 1):
            tensors[f"{name}_lengths{number if number > 1 else ''}"] = dim.get_size_tensor().raw_tensor.clone()
    return tensors


@torch.no_grad()
def _trace(graph: _Graph, inputs: dict[str, Tensor]) -> Any:
    output_names = list(graph(inputs))
    axes = {name: {0: "batch", 1: f"{name}_time"} if name in graph.varying else {0: "batch"} for name in inputs}
    try:
        with _without_chatter():
            return torch.onnx.export(
                graph,
                (),
                kwargs={"inputs": inputs},
                input_names=graph.input_names,
                output_names=output_names,
                dynamic_shapes={"inputs": axes},
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise MeropeError(f"torch cannot export this model with dynamic batch and time: {cause}") from error


@contextlib.contextmanager
def _without_chatter() -> Iterator[None]:
    """The exporter warns of its own internals. Whether it has worked is seen by running the result."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _metadata(model: Any, tokenizer: Tokenizer) -> dict[str, str]:
    facts = {"sample_rate": getattr(model, "sample_rate", None), "labels": tokenizer.labels}
    return {key: json.dumps(value, ensure_ascii=False) for key, value in facts.items() if value}


@torch.no_grad()
def _compare(graph: _Graph, session: Any, inputs: dict[str, Tensor]) -> float:
    """The largest difference."""
    advice = "Something in the model depends on the shape or the values of its input in a way that was not traced."
    try:
        found = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    except Exception as error:  # onnxruntime's errors have no common base
        raise MeropeError(f"The exported model fails on a batch of another shape: {error}. {advice}") from None
    largest = 0.0
    for (name, tensor), values in zip(graph(inputs).items(), found, strict=True):
        expected = tensor.numpy().astype(np.float64)
        if values.shape != expected.shape or not np.allclose(values, expected, _TOLERANCE, _TOLERANCE):
            raise MeropeError(f"onnxruntime and torch disagree on {name!r}. {advice}")
        finite = np.isfinite(expected)
        largest = max(largest, np.abs(values[finite] - expected[finite]).max(initial=0))
    return largest
