"""The arguments of the commands that work from a trained model alone."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from runtime.errors import MeropeError

if TYPE_CHECKING:
    from runtime.deploy.loading import Loaded, SearchOptions
    from runtime.deploy.model_folder import Source
    from runtime.specs import Search


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a checkpoint, a job's folder, an export, a model folder, or Whisper or a CTC model of transformers; "
        "the last two also as OWNER/NAME[@REVISION] on the hub",
    )
    parser.add_argument("--trust-code", action="store_true", help="import the modules of your own that the model names")


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    """They change the search that the model carries."""
    parser.add_argument(
        "--beam",
        type=int,
        metavar="N",
        help="0 is greedy (default: the model's own; or else 8, but 0 for exports and models of transformers)",
    )
    parser.add_argument("--lm", metavar="ARPA", help="an n-gram model over words")
    parser.add_argument("--prior", metavar="FILE", help="a label prior, as ComputePrior writes it")
    parser.add_argument("--scale", action="append", default=[], metavar="NAME=VALUE", help="such as lm=0.8")


def add_recognition_arguments(parser: argparse.ArgumentParser) -> None:
    add_search_arguments(parser)
    parser.add_argument(
        "--language", metavar="CODE", help="for Whisper, such as de (default: as imported, or detected)"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, gpu or cuda:N (default: auto)")


def load_transcriber(arguments: argparse.Namespace) -> "Loaded":
    from runtime.deploy.loading import load_recognizer

    options = search_options(arguments)
    return load_recognizer(arguments.model, options, arguments.device, arguments.trust_code, arguments.language)


def find_weights(arguments: argparse.Namespace) -> tuple["Source", "Search | None"]:
    """The model that the arguments name, and the search that it carries."""
    from runtime.deploy.model_folder import carried_search, locate
    from runtime.deploy.standalone import choose_weights

    source = locate(arguments.model, arguments.trust_code)
    if isinstance(source, Path) and source.suffix.lower() == ".onnx":
        raise MeropeError(f"{source} is an export. Name the checkpoint that it was made from.")
    return choose_weights(source), carried_search(source)


def search_options(arguments: argparse.Namespace) -> "SearchOptions":
    from runtime.deploy.loading import SearchOptions

    return SearchOptions(arguments.beam, arguments.lm, arguments.prior, dict(map(_scale, arguments.scale)))


def _scale(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise MeropeError(f"--scale takes NAME=VALUE, such as lm=0.8, not {text!r}") from None
