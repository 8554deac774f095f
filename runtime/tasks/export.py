"""Export a model to ONNX."""

from runtime.deploy.export.writing import export_model
from runtime.specs.configs.tools import ExportConfig
from runtime.tasks._setup import start_inference


def run(config: ExportConfig) -> None:
    model, tokenizer, _ = start_inference(config.replace(device="cpu"))
    export_model(model, tokenizer, config.output_file, config.output_graph)
