"""A seeded part of a corpus."""

import hashlib
from pathlib import Path

import numpy as np

from runtime.corpus.operations.outcome import Dropped, write_outcome
from runtime.errors import DataError
from runtime.formats.corpus import Corpus, Utterance, write_corpus


def subset_corpus(
    *,
    corpus: Path,
    share: float | None,
    hours: float | None,
    by: str,
    seed: int,
    out_corpus: Path,
    out_rest: Path,
    out_dropped: Path,
    out_summary: Path,
) -> None:
    """Groups are taken in the order of their hashes until there is enough, so smaller subsets lie in larger ones."""
    utterances = Corpus(corpus)
    if hours is None:
        assert share is not None
        sizes, wanted = np.ones(len(utterances)), share * len(utterances)
    else:
        sizes, wanted = utterances.durations, hours * 3600
        if wanted > sizes.sum() + 1e-3:
            raise DataError(f"{corpus} has {sizes.sum() / 3600:.4g} hours, so no subset has {hours:g}. Ask for fewer.")
    ranks = np.fromiter((_rank(utterance, by, seed) for utterance in utterances), np.uint64, len(utterances))
    order = np.argsort(ranks, kind="stable")
    last = int(np.searchsorted(np.cumsum(sizes[order]), wanted - 1e-6))
    is_drawn = ranks <= ranks[order[: last + 1]].max(initial=0)

    verdicts = (each if drawn else Dropped(each, "not drawn") for each, drawn in zip(utterances, is_drawn, strict=True))
    write_outcome(verdicts, out_corpus, out_dropped, out_summary)
    write_corpus(out_rest, (each for each, drawn in zip(utterances, is_drawn, strict=True) if not drawn))


def _rank(utterance: Utterance, by: str, seed: int) -> int:
    if (group := getattr(utterance, by)) is None:
        raise DataError(f"{utterance.tag!r} has no {by}. Take the subset with by='tag'.")
    digest = hashlib.sha256(f"subset/{seed}/{group}".encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:8])
