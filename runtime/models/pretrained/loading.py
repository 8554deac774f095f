"""Loading with transformers, with errors that say what to do. No code that comes with a model is run."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

from runtime.errors import DataError, abridged
from runtime.extras import import_extra
from runtime.specs import HuggingFace

MASK_EMBEDDING = "masked_spec_embed"  # stands in for masked frames in training; many published models lack it


def import_transformers() -> ModuleType:
    transformers = import_extra("transformers", "hf")
    if not sys.stderr.isatty():  # as in a job's log
        transformers.logging.disable_progress_bar()
    return transformers


def location(source: HuggingFace) -> str:
    return str(source.name or source.folder)


def load(auto_class: str, source: HuggingFace, **options: Any) -> Any:
    """`from_pretrained` of a class of transformers, such as "AutoTokenizer"."""
    if source.folder is not None and not os.path.isfile(os.path.join(source.folder, "config.json")):
        raise DataError(f"{source.folder} has no config.json. Name the folder that save_pretrained wrote.")
    loader = getattr(import_transformers(), auto_class)
    try:
        return loader.from_pretrained(location(source), revision=source.revision, trust_remote_code=False, **options)
    except Exception as error:  # The hub client and the file readers share no base class.
        cause = str(error).strip().partition("\n")[0]
        remedy = " Check the name. Without a network, give a downloaded copy as HuggingFace(folder=...)."
        raise DataError(f"{auto_class} cannot load {location(source)}: {cause}{remedy * bool(source.name)}") from error


def load_weights(auto_class: str, source: HuggingFace, optional: str | None = None) -> tuple[Any, list[str]]:
    """The model in float32, and the names of the weights that its file lacks. Those must end in `optional`.

    transformers would fill any missing layer with random numbers.
    """
    options = {"dtype": torch.float32, "output_loading_info": True, "ignore_mismatched_sizes": True}
    with _without_load_report():
        model, report = load(auto_class, source, **options)
    if misshapen := sorted(name for name, *_ in report["mismatched_keys"]):
        raise DataError(
            f"In {location(source)}, the shapes of {abridged(misshapen, 3)} do not fit config.json. Save it again."
        )
    absent = sorted(report["missing_keys"])
    if needed := [name for name in absent if not (optional and name.endswith(optional))]:
        raise DataError(
            f"{location(source)} has no weights for {abridged(needed, 3)}. "
            f"Choose a model that was trained as a {type(model).__name__}."
        )
    return model, absent


@contextlib.contextmanager
def _without_load_report() -> Iterator[None]:
    """transformers warns of every missing or unused weight, and advises training, even where none matters."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return "LOAD REPORT" not in (message := record.getMessage()) or "CONVERSION" in message

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(is_wanted)
    try:
        yield
    finally:
        logger.removeFilter(is_wanted)
