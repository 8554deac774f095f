"""Tracing and checking. Files appear only after onnxruntime has agreed with torch on inputs of other shapes."""

import contextlib
import io
import json
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from runtime.deploy.export.graphs import Graph, graphs_of
from runtime.errors import MeropeError
from runtime.extras import import_extra
from runtime.formats.atomic import atomic_path, write_text
from runtime.formats.text import FilePath
from runtime.models.base import Model
from runtime.models.export import Export, Tensors
from runtime.specs.configs.tools import part_file
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}
_ADVICE = "Something in the model depends on the shape or the values of its input in a way that was not traced."


@torch.no_grad()
def export_model(model: Model, tokenizer: Tokenizer, onnx_file: FilePath | None, graph_file: FilePath | None) -> None:
    """`model` is on the CPU, in evaluation mode."""
    onnxruntime, onnxscript = import_extra("onnxruntime", "onnx"), import_extra("onnxscript", "onnx")
    export = model.export()
    graphs = graphs_of(model, export, tokenizer)
    programs = {part: _trace(graph.eval()) for part, graph in graphs.items()}
    if graph_file is not None:
        sections = [f"# Modules\n\n{model.unwrapped()}\n"]
        for part, program in programs.items():
            sections.append(f"# Operations{f' of the {part}' if part else ''}\n\n{program.graph}\n")
        write_text(graph_file, "\n".join(sections))
    if onnx_file is None:
        return
    difference = 0.0
    with contextlib.ExitStack() as files:
        for part, program in programs.items():
            program.metadata_props.update(_metadata(model, export, tokenizer))
            partial = files.enter_context(atomic_path(part_file(onnx_file, part)))
            partial.write_bytes(onnxscript.ir.to_proto(program).SerializeToString())
            session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
            difference = max(difference, _largest_difference(graphs[part], session))
    written = ", ".join(part_file(onnx_file, part) for part in programs)
    log.info("Wrote %s. onnxruntime differs from torch by at most %.1e.", written, difference)


def _trace(graph: Graph) -> Any:
    """The ONNX model, in onnxscript's form."""
    outputs = graph(graph.example)
    names: dict[str, Any] = {"input_names": list(graph.example), "output_names": list(outputs)}
    with _without_chatter():
        try:
            return _trace_symbolically(graph, names)
        except torch.onnx.OnnxExporterError as error:
            with contextlib.suppress(Exception):  # the first error says more
                return _trace_by_running(graph, names, outputs)
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise MeropeError(f"torch cannot export this model with dynamic batch and time: {cause}") from error


def _trace_symbolically(graph: Graph, names: dict[str, Any]) -> Any:
    inputs, axes = {"inputs": graph.example}, {"inputs": graph.axes}
    program: Any = torch.onnx.export(
        graph, (), kwargs=inputs, dynamic_shapes=axes, optimize=False, verbose=False, **names
    )
    _protect_epsilons(program.model)
    program.optimize()
    return program.model


def _trace_by_running(graph: Graph, names: dict[str, Any], outputs: Tensors) -> Any:
    """torch's older exporter, which alone knows packed sequences."""
    axes = {name: {axis: f"{name}_{axis}" for axis in range(x.dim())} for name, x in outputs.items()} | graph.axes
    file: Any = io.BytesIO()
    torch.onnx.export(graph, (graph.example, {}), file, dynamic_axes=axes, dynamo=False, **names)
    return import_extra("onnxscript", "onnx").ir.from_proto(
        import_extra("onnx", "onnx").load_from_string(file.getvalue())
    )


def _protect_epsilons(program: Any) -> None:
    """The optimiser takes `x + 1e-8` for `x`, so that silence would give NaN. It leaves a Sum alone."""
    import_extra("onnxscript", "onnx").optimizer.fold_constants(program)
    for node in program.graph.all_nodes():
        if node.op_type == "Add":
            constants = [value.const_value.numpy() for value in node.inputs if value.const_value is not None]
            if any(constant.size == 1 and 0 < abs(constant.item()) < 1e-7 for constant in constants):
                node.op_type = "Sum"


@contextlib.contextmanager
def _without_chatter() -> Iterator[None]:
    """The exporter warns of its own internals. Whether it has worked is seen by running the result."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _metadata(model: Model, export: Export, tokenizer: Tokenizer) -> dict[str, str]:
    facts = {"sample_rate": model.sample_rate, "labels": tokenizer.labels, **export.metadata}
    return {key: json.dumps(value, ensure_ascii=False) for key, value in facts.items() if value}


def _largest_difference(graph: Graph, session: Any) -> float:
    def run(inputs: Tensors) -> Tensors:
        try:
            found = session.run(None, {each.name: inputs[each.name].numpy() for each in session.get_inputs()})
        except Exception as error:  # onnxruntime's errors have no common base
            raise MeropeError(f"The exported model fails on a batch of another shape: {error}. {_ADVICE}") from None
        return {output.name: torch.tensor(x) for output, x in zip(session.get_outputs(), found, strict=True)}

    largest = 0.0
    for all_expected, all_found in graph.comparisons(run):
        for name in all_expected:
            expected, found = all_expected[name].double(), all_found[name].double()
            if found.shape != expected.shape or not torch.allclose(found, expected, **_TOLERANCE, equal_nan=True):
                raise MeropeError(f"onnxruntime and torch disagree on {name!r}. {_ADVICE}")
            largest = (found - expected)[expected.isfinite()].abs().numpy().max(initial=largest)
    return largest
