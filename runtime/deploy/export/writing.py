"""Tracing and checking. Files appear only after onnxruntime has agreed with torch on inputs of other shapes."""

import contextlib
import io
import json
import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from runtime.deploy.carrying import pack_search
from runtime.deploy.export.error_rates import DevSet
from runtime.deploy.export.graphs import Graph, Run, graphs_of
from runtime.deploy.export.int8 import quantize
from runtime.deploy.exported.files import FORMAT_VERSION, VERSION_KEY, OnnxFile
from runtime.deploy.exported.recognizer import ExportedModel, ExportedRecognizer
from runtime.errors import MeropeError
from runtime.extras import import_extra
from runtime.formats.atomic import link_file, write_text
from runtime.formats.text import FilePath
from runtime.models.base import Model
from runtime.models.export import Export, Tensors
from runtime.specs import LexiconSearch, Search
from runtime.specs._extras import MODULES
from runtime.specs.configs.tools import check_exported_search, part_file
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}
_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less some room for the graph
_LARGEST_FOLDED = 2**22  # elements; a weight that is reshaped must become a constant to be quantised
_ADVICE = "Something in the model depends on the shape or the values of its input in a way that was not traced."


@torch.no_grad()
def export_model(
    model: Model,
    tokenizer: Tokenizer,
    onnx_file: FilePath | None,
    graph_file: FilePath | None,
    search: Search | None = None,
    int8: bool = False,
    dev: DevSet | None = None,
) -> dict[str, float]:
    """`model` is on the CPU, in evaluation mode. Returns the WERs on `dev`, by "float32" and "int8"."""
    for module in MODULES["onnx"]:
        import_extra(module, "onnx")
    export = model.export()
    if export.decoding is None and (search is not None or dev is not None):
        raise MeropeError("This model's export does not recognise audio, so it has neither a search nor a WER.")
    uses_lexicon = export.decoding == "ctc" and isinstance(search, LexiconSearch | None)
    if dev is not None and tokenizer.phones is not None and not uses_lexicon:
        raise MeropeError("This export gives phones, and no lexicon turns them into words, so it has no WER.")
    if search is not None:
        check_exported_search(search, is_ctc=export.decoding == "ctc")
    name = Path(onnx_file or "model.onnx").name
    with tempfile.TemporaryDirectory() as scratch:
        main = Path(scratch, name)
        carried = search and pack_search(search, main.parent, prefix=f"{main.stem}.")
        graphs = graphs_of(model, export, tokenizer)
        programs = {}
        for part, graph in graphs.items():
            log.info("Tracing the %s.", part or "model")
            programs[part] = _trace(graph.eval())
        if graph_file is not None:
            write_text(graph_file, _as_text(model, programs))
        if onnx_file is None:
            return {}

        files = {part: Path(part_file(main, part)) for part in graphs}
        for part, file in files.items():
            facts = {"sample_rate": model.sample_rate, "labels": tokenizer.labels, **export.metadata}
            if not part:
                facts |= _for_decoding(model, export, tokenizer) | {"search": carried}
            _save(programs.pop(part), facts | {VERSION_KEY: FORMAT_VERSION}, file)
        difference = max(_largest_difference(graphs[part], OnnxFile(file)) for part, file in files.items())
        log.info("onnxruntime differs from torch by at most %.1e.", difference)
        if search is not None:
            ExportedRecognizer(ExportedModel(main), search)  # refuses an n-gram or a prior that does not fit
        wers = {} if dev is None else {"float32": dev.wer(main, "float32")}
        if int8:
            for part, file in files.items():
                log.info("Quantising %s.", file.name)
                with _without_chatter():
                    quantize(file, model)
                _require_finite(graphs[part], OnnxFile(file))
            if dev is not None:
                wers["int8"] = dev.wer(main, "int8")
        written = sorted(main.parent.iterdir(), key=lambda file: file == main)  # the main file completes an export
        for file in written:
            link_file(file, Path(onnx_file).with_name(file.name))
    log.info("Wrote %s.", ", ".join(str(Path(onnx_file).with_name(file.name)) for file in reversed(written)))
    return wers


def _as_text(model: Model, programs: Mapping[str, Any]) -> str:
    sections = [f"# Modules\n\n{model.unwrapped()}\n"]
    for part, program in programs.items():
        sections.append(f"# Operations{f' of the {part}' if part else ''}\n\n{program.graph}\n")
    return "\n".join(sections)


def _for_decoding(model: Model, export: Export, tokenizer: Tokenizer) -> dict[str, object]:
    if export.decoding is None:
        return {}
    return {
        "decoding": export.decoding,
        "tokenizer": tokenizer.state(),
        "spellings": tokenizer.spellings,
        "frame_seconds": model.frame_seconds,
        "trained_seconds": model.trained_seconds,
    }


def _save(program: Any, facts: Mapping[str, object], file: Path) -> None:
    weights = sum(value.const_value.nbytes for value in program.graph.initializers.values())
    if weights >= _MOST_BYTES:
        raise MeropeError(f"The weights take {weights / 1e9:.1f} GB, and an ONNX file holds 2. Use a model folder.")
    for node in program.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
        node.doc_string = None
    for key, value in facts.items():
        if value:  # the spelling of a byte is a lone surrogate, which only an escape can hold
            program.metadata_props[key] = json.dumps(value, ensure_ascii=key == "spellings")
    file.write_bytes(import_extra("onnxscript", "onnx").ir.to_proto(program).SerializeToString())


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
    import_extra("onnxscript", "onnx").optimizer.fold_constants(program, input_size_limit=_LARGEST_FOLDED)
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


def _runner(file: OnnxFile) -> Run:
    def run(inputs: Tensors) -> Tensors:
        try:
            found = file({name: x.numpy() for name, x in inputs.items()})
        except MeropeError as error:
            raise MeropeError(f"On a batch of another shape, {error}. {_ADVICE}") from None
        return {name: torch.tensor(x) for name, x in found.items()}

    return run


def _require_finite(graph: Graph, file: OnnxFile) -> None:
    """How close int8 must come to torch only a WER can tell."""
    for all_expected, all_found in graph.comparisons(_runner(file)):
        for name, expected in all_expected.items():
            if all_found[name].shape != expected.shape or not all_found[name][expected.isfinite()].isfinite().all():
                raise MeropeError(f"In int8, {name!r} has another shape or is not finite. Export this model without.")


def _largest_difference(graph: Graph, file: OnnxFile) -> float:
    largest = 0.0
    for all_expected, all_found in graph.comparisons(_runner(file)):
        for name in all_expected:
            expected, found = all_expected[name].double(), all_found[name].double()
            if found.shape != expected.shape or not torch.allclose(found, expected, **_TOLERANCE, equal_nan=True):
                raise MeropeError(f"onnxruntime and torch disagree on {name!r}. {_ADVICE}")
            largest = (found - expected)[expected.isfinite()].abs().numpy().max(initial=largest)
    return largest
