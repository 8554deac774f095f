"""One short module for each task, with a function `run(config)`. A module is imported only when its task runs."""

import importlib
import sys

from runtime.specs.configs import Config

TASKS = {
    "average": "average",
    "build_vocabulary": "build_vocabulary",
    "choose_checkpoint": "choose_checkpoint",
    "compute_priors": "compute_priors",
    "corpus_text": "corpus_text",
    "fetch_librispeech": "fetch_librispeech",
    "fetch_librispeech_text": "fetch_librispeech_text",
    "import_corpus": "import_corpus",
    "initialize_model": "initialize_model",
    "nop": "nop",
    "prepare_digits": "prepare_digits",
    "report": "report",
    "rescore": "rescore",
    "score": "score",
    "search": "search",
    "select_checkpoint": "select_checkpoint",
    "split_timit": "split_timit",
    "split_corpus": "split_corpus",
    "synthesize_corpus": "synthesize_corpus",
    "synthesize_text": "synthesize_text",
    "take_best": "take_best",
    "train": "train",
    "train_ngram": "train_ngram",
    "tune_scales": "tune_scales",
}
"""The module of each task."""


def run_task(config: Config) -> None:
    sys.path += [folder for folder in map(str, config.import_paths) if folder not in sys.path]
    importlib.import_module(f"{__name__}.{TASKS[config.task]}").run(config)
