"""Rank N-best lists by the scaled sum of their named scores."""

import itertools

import numpy as np

from runtime.formats.search_output import NBest, write_best, write_nbest
from runtime.specs.configs.recognition import TakeBestConfig
from runtime.tuning.loading import read_scores


def run(config: TakeBestConfig) -> None:
    hypotheses, scores = read_scores(list(config.scores.values()))
    with np.errstate(invalid="ignore", over="ignore"):
        totals = sum(config.scales[name] * row for name, row in zip(config.scores, scores, strict=True))
    # As in scale tuning, a hypothesis with any score that is not finite loses to all others.
    remaining = iter(np.where(np.isfinite(totals), totals, -np.inf).tolist())
    ranked: NBest = {}
    for tag, texts in hypotheses.items():
        scored = zip(itertools.islice(remaining, len(texts)), texts, strict=True)
        ranked[tag] = sorted(scored, key=lambda hypothesis: -hypothesis[0])
    write_best(config.output_best, {tag: found[0][1] for tag, found in ranked.items()})
    if config.output_nbest is not None:
        write_nbest(config.output_nbest, ranked)
