"""Rank N-best lists by the scaled sum of their named scores, as scale tuning does."""

import itertools

import numpy as np

from runtime.formats.search_output import NBest, write_best, write_nbest
from runtime.specs.configs.recognition import TakeBestConfig
from runtime.tuning.lists import weighted_sum
from runtime.tuning.loading import read_scores, split_flaws


def run(config: TakeBestConfig) -> None:
    hypotheses, scores = read_scores(list(config.scores.values()))
    scales = np.array([config.scales[name] for name in config.scores])
    scores, flaws = split_flaws(scores, unused=scales == 0)
    totals = np.where(flaws, -np.inf, weighted_sum(scales, scores))
    remaining = zip(flaws.tolist(), totals.tolist(), itertools.chain(*hypotheses.values()), strict=True)
    ranked: NBest = {}
    for tag, texts in hypotheses.items():
        best_first = sorted(itertools.islice(remaining, len(texts)), key=lambda entry: (entry[0], -entry[1]))
        ranked[tag] = [(total, words) for _, total, words in best_first]
    write_best(config.output_best, {tag: found[0][1] for tag, found in ranked.items()})
    if config.output_nbest is not None:
        write_nbest(config.output_nbest, ranked)
