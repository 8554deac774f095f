"""The arguments of the commands that work from a checkpoint alone."""

import argparse
import logging
from typing import TYPE_CHECKING

from runtime.errors import MeropeError
from runtime.specs import BeamSearch, Greedy, Ngram, Search

if TYPE_CHECKING:
    from runtime.deploy.transcriber import Transcriber
    from runtime.models.base import Model
    from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a checkpoint, or the output folder of a job that makes one")
    parser.add_argument("--trust-code", action="store_true", help="import the modules of your own that the model names")


def add_search_arguments(parser: argparse.ArgumentParser, beam: int) -> None:
    parser.add_argument("--beam", type=int, default=beam, metavar="N", help=f"0 is greedy (default: {beam})")
    parser.add_argument("--lm", metavar="ARPA", help="an n-gram model over words")
    parser.add_argument("--prior", metavar="FILE", help="a label prior, as ComputePrior writes it")
    parser.add_argument("--scale", action="append", default=[], metavar="NAME=VALUE", help="such as lm=0.8")
    parser.add_argument("--device", default="auto", help="auto, cpu, gpu or cuda:N (default: auto)")


def load_model(arguments: argparse.Namespace, device: str) -> tuple["Model", "Tokenizer"]:
    from runtime.deploy.standalone import find_checkpoint, load_standalone
    from runtime.devices import choose_device

    file = find_checkpoint(arguments.model)
    log.info("Loading %s", file)
    return load_standalone(file, choose_device(device), arguments.trust_code)


def load_transcriber(arguments: argparse.Namespace) -> "Transcriber":
    search = _search(arguments)
    from runtime.deploy.transcriber import Transcriber

    return Transcriber(*load_model(arguments, arguments.device), search)


def _search(arguments: argparse.Namespace) -> Search:
    if arguments.beam == 0:
        if arguments.lm or arguments.prior or arguments.scale:
            raise MeropeError("--lm, --prior and --scale need a beam search, but --beam is 0")
        return Greedy()
    lm = Ngram(file=arguments.lm) if arguments.lm else None
    return BeamSearch(size=arguments.beam, lm=lm, prior=arguments.prior, scales=dict(map(_scale, arguments.scale)))


def _scale(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise MeropeError(f"--scale takes NAME=VALUE, such as lm=0.8, not {text!r}") from None
