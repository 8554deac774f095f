"""One short module for each task, with a function `run(config)`. A module is imported only when its task runs."""

import gc
import importlib
import sys
from types import ModuleType

from runtime.specs.configs import Config

TASKS = {
    "align": "align",
    "analyze": "analyze",
    "analyze_data": "analyze_data",
    "average": "average",
    "build_vocabulary": "build_vocabulary",
    "choose_checkpoint": "choose_checkpoint",
    "classify": "classify",
    "cleanup_old_models": "cleanup_old_models",
    "compare_word_times": "compare_word_times",
    "compute_priors": "compute_priors",
    "config": "call",
    "corpus_text": "corpus_text",
    "eval": "evaluate",
    "export": "export",
    "fetch_librispeech": "fetch_librispeech",
    "fetch_librispeech_text": "fetch_librispeech_text",
    "forward": "forward",
    "hyper_param_tuning": "hyper_param_tuning",
    "import_corpus": "import_corpus",
    "import_ctc_model": "import_ctc_model",
    "initialize_model": "initialize_model",
    "nop": "nop",
    "nop_init_net_train": "nop_init_net_train",
    "perplexity": "perplexity",
    "prepare_digits": "prepare_digits",
    "prepare_prompts": "prepare_prompts",
    "report": "report",
    "rescore": "rescore",
    "score": "score",
    "search": "search",
    "search_server": "search_server",
    "select_checkpoint": "select_checkpoint",
    "split_corpus": "split_corpus",
    "split_timit": "split_timit",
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
    try:
        _import_quickly(f"{__name__}.{TASKS[config.task]}").run(config)
    finally:
        if torch := sys.modules.get("torch"):  # undo what a task sets, since other work may follow in this process
            torch.set_grad_enabled(True)
            torch.set_flush_denormal(False)


def _import_quickly(name: str) -> ModuleType:
    """torch makes a million objects that live for good. Searching them for garbage would slow the start and the end."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
