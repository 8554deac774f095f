"""One short module for each task, with a function `run(config)`. A module is imported only when its task runs."""

import importlib
import sys

from runtime.specs.configs import Config

TASKS = {
    "build_vocabulary": "build_vocabulary",
    "corpus_text": "corpus_text",
    "nop": "nop",
    "initialize_model": "initialize_model",
    "train": "train",
    "select_checkpoint": "select_checkpoint",
    "choose_checkpoint": "choose_checkpoint",
    "average": "average",
    "compute_priors": "compute_priors",
    "search": "search",
    "rescore": "rescore",
    "take_best": "take_best",
    "train_ngram": "train_ngram",
    "tune_scales": "tune_scales",
    "prepare_digits": "prepare_digits",
    "report": "report",
    "score": "score",
    "synthesize_corpus": "synthesize_corpus",
    "synthesize_text": "synthesize_text",
}
"""The module of each task."""


def run_task(config: Config) -> None:
    sys.path += [folder for folder in map(str, config.import_paths) if folder not in sys.path]
    importlib.import_module(f"{__name__}.{TASKS[config.task]}").run(config)
