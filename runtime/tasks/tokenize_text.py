"""Turn the text of a language model into labels, once for all its trainings."""

import logging
from pathlib import Path

from runtime.formats.atomic import atomic_path, link_file
from runtime.formats.signatures import binary_format
from runtime.formats.tokenized_text import is_tokenized, map_tokenized, write_tokenized
from runtime.specs import Vocabulary
from runtime.text.tokenizer import load_tokenizer
from runtime.text.tokenizing import tokenize

log = logging.getLogger(__name__)


def run(text: Path, vocabulary: Vocabulary, out_labels: Path) -> None:
    if is_tokenized(text) or binary_format(text):  # Train passes on whatever a language model is given
        link_file(text, out_labels)
        return
    tokenizer = load_tokenizer(vocabulary)
    with atomic_path(out_labels) as partial, open(partial, "wb") as file:
        write_tokenized(file, tokenize(text, tokenizer), len(tokenizer), tokenizer.fingerprint)
    written = map_tokenized(out_labels)
    log.info("%s sentences have %s labels.", f"{len(written.lengths):,}", f"{len(written.labels):,}")
