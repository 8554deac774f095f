"""What is read off lattices: N-best lists, confidences, and the lattices themselves in our spelling."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from runtime.errors import DataError, abridged, suggestion
from runtime.formats import nist
from runtime.formats.corpus import Corpus
from runtime.formats.lattice_files import read_lattices, write_lattice
from runtime.formats.search_output import NBest, write_best, write_nbest
from runtime.lattices.paths import nbest, weight, with_scales
from runtime.lattices.posteriors import confident_words

log = logging.getLogger(__name__)

_CASES: dict[str, Callable[[str], str]] = {"keep": str, "lower": str.lower, "upper": str.upper}


def import_lattices(
    lattices: Path, case: str, non_words: Sequence[str], encoding: str | None, out_lattices: Path
) -> None:
    for tag, lattice in read_lattices(lattices, encoding, set(non_words)):
        links = [link._replace(word=_CASES[case](link.word)) for link in lattice.links]
        write_lattice(out_lattices, tag, dataclasses.replace(lattice, links=links))


def write_lists(
    lattices: Path,
    size: int,
    scales: Mapping[str, float] | None,
    score_names: Sequence[str] | None,
    out_best: Path,
    out_nbest: Path,
    out_scores: Mapping[str, Path],
) -> None:
    combined: NBest = {}
    by_name: dict[str, NBest] = {name: {} for name in out_scores}
    names: dict[str, float] = {}  # those that any lattice has, with their scales
    for tag, lattice in read_lattices(lattices):
        lattice = with_scales(lattice, scales or {})
        names |= lattice.scales
        found = nbest(lattice, size)
        combined[tag] = [(weight(scores.values(), lattice.scales.values()), words) for words, scores in found.items()]
        for name, lists in by_name.items():
            lists[tag] = [(scores.get(name, 0.0), words) for words, scores in found.items()]
    if absent := [name for name in out_scores if name not in names]:
        raise DataError(f"{lattices} has no score {absent[0]!r}. Set score_names. {suggestion(absent[0], names)}")
    if left_out := [name for name, scale in names.items() if scale and name not in out_scores]:
        log.warning("out_scores leaves out %s, which the ranking counts. See score_names.", abridged(left_out))
    write_best(out_best, {tag: found[0][1] for tag, found in combined.items()})
    write_nbest(out_nbest, combined)
    for name, lists in by_name.items():
        write_nbest(out_scores[name], lists)


def write_confidences(
    lattices: Path,
    corpus: Path | None,
    scales: Mapping[str, float] | None,
    sharpness: float,
    out_best: Path,
    out_ctm: Path,
) -> None:
    utterances = {} if corpus is None else {utterance.tag: utterance for utterance in Corpus(corpus)}
    best, timed = {}, []
    for tag, lattice in read_lattices(lattices):
        words = confident_words(with_scales(lattice, scales or {}), sharpness)
        best[tag] = " ".join(word.text for word in words)
        if corpus is None:
            timed += [nist.TimedWord(tag, "1", start, end - start, text, sure) for text, start, end, sure in words]
        elif tag in utterances:
            timed += [nist.framed_word(utterances[tag], *word) for word in words]
        else:
            raise DataError(f"{corpus} lacks {tag!r} of {lattices}. Name the corpus that was recognised.")
    write_best(out_best, best)
    nist.write_ctm(out_ctm, timed)
