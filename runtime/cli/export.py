"""Export a trained model to ONNX, with dynamic batch and time, and check the file with onnxruntime.

  merope export model.pt model.onnx
  merope export model.pt model.onnx --int8 --dev dev.jsonl --lm words.arpa --scale lm=0.8

A transducer also gives OUTPUT's name with .predictor.onnx and .joint.onnx, and an attention model with .decoder.onnx.
The search options go with the export, and their files are copied beside it.
Files are written only if onnxruntime agrees with torch, within 1e-3, on inputs of two other shapes.
A forward_step may use packed sequences.
A model that a config's get_model builds is exported with: merope run CONFIG ++task export ++output_file FILE
"""

import argparse
import logging

from runtime.cli._model import add_model_arguments, add_search_arguments, find_weights, search_options
from runtime.errors import MeropeError
from runtime.specs import Normalization, SpecError
from runtime.specs.configs.tools import check_exported_search

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("output", nargs="?", metavar="OUTPUT", help="the ONNX file to write")
    parser.add_argument("--graph", metavar="FILE", help="write the modules and the operations as text")
    parser.add_argument("--int8", action="store_true", help="quantise linear layers and LSTMs: smaller and faster")
    parser.add_argument(
        "--dev", metavar="CORPUS", help="print the WER on a prepared corpus, ignoring case; of int8 beside float32"
    )
    add_search_arguments(parser)


def main(arguments: argparse.Namespace) -> None:
    if arguments.output is None and (arguments.graph is None or arguments.int8 or arguments.dev):
        raise MeropeError("Name an ONNX file to write, or --graph FILE, or both")
    import torch

    from runtime.deploy.export.error_rates import DevSet
    from runtime.deploy.export.writing import export_model
    from runtime.deploy.standalone import load_standalone

    dev = None if arguments.dev is None else DevSet(arguments.dev, Normalization(ignore_case=True))
    source, carried = find_weights(arguments)
    model, tokenizer = load_standalone(source, torch.device("cpu"), arguments.trust_code)
    if carried is not None:
        try:
            check_exported_search(carried, is_ctc=model.export().decoding == "ctc")
        except SpecError as error:
            log.warning("The search of the model folder is left out. %s", error)
            carried = None
    search = search_options(arguments).applied_to(carried, tokenizer)
    wers = export_model(model, tokenizer, arguments.output, arguments.graph, search, arguments.int8, dev)
    for precision, wer in wers.items():
        print(f"WER {wer:6.2f}%  {precision}")
