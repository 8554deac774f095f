"""Batched beam search label by label, for attention decoders."""

import math

import torch
from torch import Tensor

from runtime.search.beam import Beam, BeamSettings
from runtime.search.hypothesis import Hypothesis, best_first
from runtime.search.label_scorers import NetworkScorer
from runtime.transfers import to_host


def label_sync_search(decoder: NetworkScorer, settings: BeamSettings) -> list[list[Hypothesis]]:
    """The N-best list of each utterance.

    Ended hypotheses leave the beam, so longer ones cannot push them out. An utterance is done when no running
    hypothesis is good enough for its list.
    """
    beam, pruning = Beam(settings._replace(scorers={"am": decoder, **settings.scorers})), settings.pruning
    running = beam.rows % beam.size == 0
    ended: list[list[Hypothesis]] = [[] for _ in range(beam.batch)]
    best_ended = torch.full((beam.batch, beam.size), -math.inf, dtype=torch.float64, device=running.device)
    all_rows = torch.arange(len(beam.rows), device="cpu")
    while True:
        labels = _candidates(decoder.output(beam.states["am"]), pruning.candidates)
        scores = beam.scores_after(labels)
        combined = beam.combine(scores).masked_fill(~running[:, None], -math.inf)
        longer = combined[:, :-1].masked_fill(beam.is_full()[:, None], -math.inf)
        best_longer, choices = longer.reshape(beam.batch, -1).topk(beam.size)

        ends = _ends_within_beam(combined[:, -1].view(beam.batch, -1), best_longer, pruning.threshold)
        snapshot = beam.snapshot(ends.flatten() > -math.inf, {name: score[:, -1] for name, score in scores.items()})
        best_ended = torch.cat([best_ended, ends], dim=1).topk(beam.size).values

        floor = torch.maximum(best_ended[:, :1], best_longer[:, :1]) - pruning.threshold
        running = ((best_longer > floor) & (best_longer[:, :1] > best_ended[:, -1:])).flatten()
        parents, columns = (beam.first_rows + choices // longer.shape[1]).flatten(), choices.flatten() % longer.shape[1]
        snapshot, goes_on, host_parents = to_host((snapshot, running.any(), parents))  # the step's one wait for a GPU
        for utterance, hypothesis in beam.hypotheses(snapshot):
            ended[utterance].append(hypothesis)
        if not goes_on:
            return [best_first(hypotheses, beam.scales)[: beam.size] for hypotheses in ended]
        chosen_scores = {name: score[parents, columns] for name, score in scores.items()}
        beam.extend(all_rows, host_parents, labels[parents, columns], chosen_scores)


def _candidates(log_probs: Tensor, count: int) -> Tensor:
    """[N, C+1]: the likeliest labels, then the end of the sentence."""
    end = log_probs.shape[1] - 1
    return torch.nn.functional.pad(log_probs[:, :end].topk(min(count, end)).indices, (0, 1), value=end)


def _ends_within_beam(ends: Tensor, best_longer: Tensor, threshold: float) -> Tensor:
    """`ends` [B, K] where they are among the K best of this step, and -inf elsewhere."""
    best = torch.cat([ends, best_longer], dim=1).topk(ends.shape[1]).values
    return ends.where((ends >= best[:, -1:]) & (ends > best[:, :1] - threshold), -math.inf)
