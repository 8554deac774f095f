"""The keys of the tasks that take a model out of its experiment."""

import os
from typing import Annotated

from runtime.specs._base import Spec, field_defaults, field_values
from runtime.specs._types import File, Positive, PositiveInt, Range, SpecError
from runtime.specs.configs.models import InferenceConfig
from runtime.specs.models import ModelDef, require_ability
from runtime.specs.scoring import Normalization
from runtime.specs.search import BeamSearch, Greedy, LexiconSearch, Ngram, Search

_OF_EXPORTS = (
    "size",
    "lm",
    "prior",
    "scales",
    "threshold",
    "candidates",
    "max_labels_per_second",
    "precision",
    "windows",
)


class Service(Spec, kind="service/1"):
    """Where a server listens, and what it accepts."""

    host: str = "127.0.0.1"
    port: Annotated[int, Range(at_least=0, below=65536)] = 12380
    """0 takes a free one."""
    max_bytes: PositiveInt = 25_000_000
    """Of one request."""
    max_seconds: Positive = 60.0
    """Of the audio in one request."""
    max_requests: PositiveInt = 32
    """That are served or wait at one time."""
    max_upload_seconds: Positive = 120.0
    """From connecting to the last byte of a request."""
    max_memory: PositiveInt = 500_000_000
    """Bytes for the samples of all requests under way. A lone request is bounded by `max_seconds` alone."""

    def validate(self) -> None:
        if not self.host:
            raise SpecError('The host is empty. Name one; "0.0.0.0" opens the service to the whole network.')


class ServeConfig(InferenceConfig, task="search_server", builds="runtime.tasks.search_server:run"):
    """Recognises audio that is sent over HTTP. The tasks "server" and "daemon" are this one."""

    search: Search = BeamSearch(size=8)
    service: Service = Service()

    def validate(self) -> None:
        self.search.check_model(self.model_def)


class ExportConfig(InferenceConfig, task="export", builds="runtime.tasks.export:run"):
    """Writes a model as ONNX, or its graph as text, or both."""

    output_file: File | None = None
    """The main ONNX file. Other parts of the model are written beside it."""
    output_graph: File | None = None
    """The modules and operations, as text."""
    int8: bool = False
    """Quantise dynamically, as `ExportOnnx` does."""
    exported_search: Search | None = None
    """What `merope transcribe` does with the export."""
    wer_corpus: File | None = None
    """A corpus to measure the export's WER on."""
    wer_normalization: Normalization = Normalization()
    output_wers: File | None = None
    """JSON with the WER on `wer_corpus` in "float32", and in "int8" if the export is."""

    def validate(self) -> None:
        require_ability(self.model_def, "export")
        if self.exported_search is not None or self.wer_corpus is not None:
            require_ability(self.model_def, "search")
        if self.exported_search is not None:
            has_parts = isinstance(self.model_def, ModelDef) and self.model_def.exported_parts
            check_exported_search(self.exported_search, is_ctc=not has_parts)
        if self.output_file is None and self.output_graph is None:
            raise SpecError("The task export needs an output_file or an output_graph")


def check_exported_search(search: Search, is_ctc: bool) -> None:
    """Refuse what cannot be done without torch."""
    if is_ctc and isinstance(search, LexiconSearch) and search.precision == "float32":
        return
    defaults = field_defaults(type(search))
    changed = [
        name for name, value in field_values(search).items() if name not in _OF_EXPORTS and value != defaults.get(name)
    ]
    is_supported = isinstance(search, Greedy) or (
        is_ctc and isinstance(search, BeamSearch) and isinstance(search.lm, Ngram | None)
    )
    if changed or not is_supported:
        raise SpecError(
            "An export is searched greedily or, if it is of CTC, with a beam or a lexicon, an n-gram and a prior. "
            f"For {changed[0] if changed else 'this search'}, use the checkpoint or a model folder."
        )


def part_file(main_file: File, part: str) -> str:
    """Where an export puts a part of a model: "model.joint.onnx" beside "model.onnx"."""
    stem, suffix = os.path.splitext(main_file)
    return f"{stem}.{part}{suffix}" if part else stem + suffix
