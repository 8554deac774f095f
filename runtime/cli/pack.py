"""Write a trained model as a folder to pass on: weights as safetensors, its search, and a model card.

  merope pack model.pt my-model --lm words.arpa --scale lm=0.8 --score test=score.json --credit "Speech by ..."

The folder needs no other file. After `hf upload OWNER/NAME my-model`, it loads as OWNER/NAME.

  model.safetensors  the weights, with LoRA merged in; its header holds the definition and the vocabulary
  merope.json        the list of files, and the search with its scales, whose n-gram, prior or neural LM lie beside it
  README.md          the model card, with the hub's header
  code/              your own modules that the model names, and those that they import
"""

import argparse
from pathlib import Path

from runtime.cli._model import add_model_arguments, add_search_arguments, find_weights, search_options
from runtime.errors import MeropeError
from runtime.specs import HuggingFace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("folder", metavar="FOLDER", help="a new or an empty one")
    add_search_arguments(parser)
    card = parser.add_argument_group("the card")
    card.add_argument("--name", help="its title (default: the folder's name)")
    card.add_argument("--data", metavar="TEXT", help="what the model was trained on")
    card.add_argument("--credit", metavar="TEXT", help="who made the data, and under which licence")
    card.add_argument("--license", metavar="ID", help="of the model, as the hub names it")
    repeated = {
        "--score": ("TEST_SET=FILE", "a score.json of Score or merope score"),
        "--base-model": ("NAME", "a model on the hub that it started from"),
        "--language": ("CODE", "such as en"),
    }
    for flag, (metavar, text) in repeated.items():
        card.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def main(arguments: argparse.Namespace) -> None:
    scores = dict(map(_score, arguments.score))
    from runtime.deploy.model_card import Card
    from runtime.deploy.packing import write_model_folder
    from runtime.deploy.standalone import read_standalone

    folder = Path(arguments.folder)
    source, carried = find_weights(arguments)
    origin = [source.name] if isinstance(source, HuggingFace) and source.name else []
    card = Card(
        name=arguments.name or folder.resolve().name,
        scores=scores,
        data=arguments.data or "",
        credit=arguments.credit or "",
        base_models=arguments.base_model or origin,
        languages=arguments.language,
        license=arguments.license or "",
    )
    checkpoint, model_def, tokenizer = read_standalone(source, arguments.trust_code)
    search = search_options(arguments).applied_to(carried, tokenizer)
    write_model_folder(folder, checkpoint, model_def, tokenizer, search, card)


def _score(text: str) -> tuple[str, str]:
    name, _, file = text.partition("=")
    if not (name and file):
        raise MeropeError(f"--score takes TEST_SET=FILE, such as test=score.json, not {text!r}")
    return name, file
