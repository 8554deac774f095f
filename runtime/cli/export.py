"""Export a trained model to ONNX, with dynamic batch and time, and check the file with onnxruntime.

  merope export model.pt model.onnx

A transducer also gives OUTPUT's name with .predictor.onnx and .joint.onnx, and an attention model with .decoder.onnx.
A model that a config's get_model builds is exported with: merope run CONFIG ++task export ++output_file FILE
"""

import argparse

from runtime.cli._model import add_model_arguments, load_model
from runtime.errors import MeropeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("output", nargs="?", metavar="OUTPUT", help="the ONNX file to write")
    parser.add_argument("--graph", metavar="FILE", help="write the modules and the operations as text")


def main(arguments: argparse.Namespace) -> None:
    if arguments.output is None and arguments.graph is None:
        raise MeropeError("Name an ONNX file to write, or --graph FILE, or both")
    from runtime.deploy.export.writing import export_model

    export_model(*load_model(arguments, "cpu"), arguments.output, arguments.graph)
