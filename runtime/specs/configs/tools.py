"""The keys of the tasks that take a model out of its experiment."""

import os
from typing import Annotated

from runtime.specs._base import Spec
from runtime.specs._types import File, Positive, PositiveInt, Range, SpecError
from runtime.specs.configs.models import InferenceConfig
from runtime.specs.models import require_ability
from runtime.specs.search import BeamSearch, Search


class Service(Spec, kind="service/1"):
    """Where a server listens, and what it accepts."""

    host: str = "127.0.0.1"
    port: Annotated[int, Range(at_least=0, below=65536)] = 12380
    max_bytes: PositiveInt = 25_000_000
    max_seconds: Positive = 60.0
    max_requests: PositiveInt = 32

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
    output_graph: File | None = None

    def validate(self) -> None:
        require_ability(self.model_def, "export")
        if self.output_file is None and self.output_graph is None:
            raise SpecError("The task export needs an output_file or an output_graph")


def part_file(main_file: File, part: str) -> str:
    """Where an export puts a part of a model: "model.joint.onnx" beside "model.onnx"."""
    stem, suffix = os.path.splitext(main_file)
    return f"{stem}.{part}{suffix}" if part else stem + suffix
