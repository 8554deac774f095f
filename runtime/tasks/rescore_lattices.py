"""Give lattices the scores of a language model."""

import itertools
import logging
import math

import torch

from runtime.formats.lattice_files import read_lattices, write_lattice
from runtime.formats.search_output import write_best
from runtime.lattices.paths import best_path, pruned, with_scales, words_of
from runtime.lattices.rescoring import rescored
from runtime.search.scorer_loading import load_word_lm
from runtime.specs import Ngram
from runtime.specs.configs.recognition import RescoreLatticesConfig
from runtime.specs.search import DEFAULT_SCALES
from runtime.tasks._setup import start_device

log = logging.getLogger(__name__)

_SAMPLE_SENTENCES = 10


@torch.no_grad()
def run(config: RescoreLatticesConfig) -> None:
    first = itertools.islice(read_lattices(config.lattices), _SAMPLE_SENTENCES)
    lm = load_word_lm(config.scorer, start_device(config), [words_of(best_path(lattice)) for _, lattice in first])
    name, histories = config.name, None if isinstance(config.scorer, Ngram) else config.histories
    other_scales = {other: scale for other, scale in config.scales.items() if other != name}
    best, links_before, links_after, impossible = {}, 0, 0, 0
    for tag, lattice in read_lattices(config.lattices):
        links_before += len(lattice.links)
        scales = {**lattice.scales, **config.scales}
        scale = scales.get(name, lattice.scales.get("lm", DEFAULT_SCALES["lm"]))
        if config.threshold is not None:
            first_pass = {known: scales[known] for known in lattice.scales}
            lattice = pruned(with_scales(lattice, first_pass), config.threshold)
        lattice = rescored(with_scales(lattice, other_scales), name, scale, lm, histories)
        write_lattice(config.output_lattices, tag, lattice)
        path = best_path(lattice)
        best[tag] = words_of(path)
        links_after += len(lattice.links)
        impossible += any(-math.inf in link.scores for link in path)
    log.info("%d lattices with %d links now have %d", len(best), links_before, links_after)
    if impossible:
        log.warning("In %d lattices all paths score -inf: the model cannot spell their words.", impossible)
    if config.output_best is not None:
        write_best(config.output_best, best)
