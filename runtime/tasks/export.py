"""Export a model to ONNX."""

from runtime.deploy.export.error_rates import DevSet
from runtime.deploy.export.writing import export_model
from runtime.formats.atomic import write_json
from runtime.specs.configs.tools import ExportConfig
from runtime.tasks._setup import start_inference


def run(config: ExportConfig) -> None:
    dev = None if config.wer_corpus is None else DevSet(config.wer_corpus, config.wer_normalization)
    model, tokenizer, _ = start_inference(config.replace(device="cpu"))
    wers = export_model(
        model, tokenizer, config.output_file, config.output_graph, config.exported_search, config.int8, dev
    )
    if config.output_wers is not None:
        write_json(config.output_wers, wers)
