"""Divide a corpus into train, dev and test."""

import hashlib
import logging
from collections import Counter
from pathlib import Path

from runtime.errors import DataError
from runtime.formats.corpus import Corpus, write_corpus
from runtime.specs.configs.import_corpus import SplitCorpusConfig

log = logging.getLogger(__name__)


def run(config: SplitCorpusConfig) -> None:
    corpus = Corpus(config.corpus)
    groups = [getattr(utterance, config.by) for utterance in corpus]
    if None in groups:
        raise DataError(f"{corpus[groups.index(None)].tag!r} has no {config.by}. Split with by='tag'.")
    held_out = _hold_out(Counter(groups), config)
    for part in "train", "dev", "test":
        positions = [position for position, group in enumerate(groups) if held_out.get(group, "train") == part]
        write_corpus(Path(config.output_dir, part, "corpus.jsonl"), (corpus[position] for position in positions))
        log.info("%s has %d utterances.", part, len(positions))


def _hold_out(sizes: Counter[str], config: SplitCorpusConfig) -> dict[str, str]:
    """The part of each group that is not for training. Groups are drawn by a hash, so their order does not matter."""
    undrawn = sorted(sizes, key=lambda group: hashlib.sha256(f"{config.random_seed}/{group}".encode()).digest())
    held_out = {}
    for part, share in {"test": config.test, "dev": config.dev}.items():
        wanted = round(share * sizes.total(), 6)
        while wanted > 0 and undrawn:
            group = undrawn.pop()
            held_out[group] = part
            wanted -= sizes[group]
    if not undrawn:
        raise DataError(
            f"{config.corpus} has {len(sizes)} different values of {config.by!r}: too few to leave any for training. "
            "Split with by='tag', or name corpora of their own for dev and test."
        )
    return held_out
