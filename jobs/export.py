"""Models for use outside Merope."""

from typing import ClassVar

from jobs._base import RuntimeJob
from jobs.forward import model_keys
from runtime.specs import ModelDef, TrainedModel
from runtime.specs.configs.tools import ExportConfig, part_file


class ExportOnnx(RuntimeJob, kind="export-onnx/1"):
    """A model as ONNX, checked with onnxruntime, and its graph as text. It needs the extra `onnx`."""

    model: TrainedModel

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 8, "time": 1}
    extra = "onnx"

    def declare(self) -> None:
        self.out_onnx = self.output_path("model.onnx")
        parts = self.model.model_def.exported_parts if isinstance(self.model.model_def, ModelDef) else ()
        self.out_parts = {part: self.output_path(part_file("model.onnx", part)) for part in parts}
        """What follows the encoder: "predictor" and "joint" of a transducer, "decoder" of an attention model."""
        self.out_graph = self.output_path("graph.txt")
        self.config()  # refuses a model that cannot do this

    def config(self) -> ExportConfig:
        return ExportConfig(**model_keys(self.model), output_file=self.out_onnx, output_graph=self.out_graph)
