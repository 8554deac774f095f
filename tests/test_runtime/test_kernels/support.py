"""Slow and obvious ways to the right answer, which share no code with the kernels."""

import itertools
import os

import torch

from runtime.kernels import Automata, ctc_automata, full_sum_loss

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
SEEDS = range(1 if INTERPRETED else 12)


def loss_and_gradient(function, logits, *arguments, **options):
    """In float64 on the CPU. The sequences are weighted unequally, as they are in training."""
    logits = logits.detach().requires_grad_()
    losses = function(logits, *arguments, **options)
    (gradient,) = torch.autograd.grad((losses * torch.linspace(0.5, 1, len(losses)).to(losses)).sum(), logits)
    return losses.detach().double().cpu(), gradient.double().cpu()


def assert_same(actual, expected, tolerance=1e-4):
    """Within `tolerance`, plus float32's rounding of a large loss."""
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=1e-6, check_dtype=False, check_device=False)


def torch_ctc(logits, targets, input_lengths, target_lengths, blank=0):
    log_probs = logits.log_softmax(-1).transpose(0, 1)
    return torch.nn.functional.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, reduction="none")


def ctc_by_automata(logits, targets, input_lengths, target_lengths, blank=0):
    return full_sum_loss(logits, ctc_automata(targets, target_lengths, blank), input_lengths)


def paths(automata, sequence, frames):
    """Every path of one sequence, as a tuple of edge indices."""
    edges = [(e, *edge) for e, (*edge, _, b) in enumerate(automata.edges.T.tolist()) if b == sequence]
    start, end = automata.start_end_states[:, sequence].tolist()
    partial = [((), start)]
    for _ in range(frames):
        partial = [((*path, e), target) for path, state in partial for e, source, target in edges if source == state]
    return [path for path, state in partial if state == end]


def label_paths(automata, frames, sequence=0):
    """The labels along each path, sorted."""
    labels = automata.edges[2].tolist()
    return sorted(tuple(labels[e] for e in path) for path in paths(automata, sequence, frames))


def path_scores(log_probs, automata, sequence, frames):
    """[paths], in the order of `paths`."""
    found = paths(automata, sequence, frames)
    edges = torch.tensor(found, dtype=torch.int64).view(len(found), frames)
    return (log_probs[sequence, torch.arange(frames), automata.edges[2][edges]] - automata.weights[edges]).sum(1)


def random_automata(batch, classes, states=3, edges_each=7):
    """With parallel edges and dead ends; the sequences' edges are mixed, and their state numbers scattered."""
    sequence = torch.randint(batch, (batch * edges_each,))
    numbers = torch.randperm(1000)[: batch * states].view(batch, states)
    sources, targets = numbers[sequence, torch.randint(states, (2, len(sequence)))]
    edges = torch.stack([sources, targets, torch.randint(classes, sequence.shape), sequence])
    ends = numbers[torch.arange(batch), torch.randint(states, (batch,))]
    return Automata(edges.int(), torch.randn(len(sequence)), torch.stack([numbers[:, 0], ends]).int())


def collapsed(labels, blank=None):
    return [label for label, _ in itertools.groupby(labels) if label != blank]
