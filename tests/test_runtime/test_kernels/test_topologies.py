import itertools
import math

import pytest
import torch

from runtime.kernels import HmmCosts, ctc_automata, hmm_automata, loop_automata, staircase_automata
from tests.test_runtime.test_kernels.support import collapsed, label_paths, paths


def sequences(classes, frames):
    return itertools.product(range(classes), repeat=frames)


@pytest.mark.parametrize("targets", [[], [0], [0, 0], [0, 1], [1, 1, 0]])
@pytest.mark.parametrize("frames", [0, 1, 3, 5])
def test_ctc_has_each_alignment_once(targets, frames):
    automata = ctc_automata(torch.tensor([[0, 1, 0, 1], [*targets, 9, 9, 9, 9][:4]]), [4, len(targets)], blank=2)
    assert label_paths(automata, frames, 1) == [path for path in sequences(3, frames) if collapsed(path, 2) == targets]


@pytest.mark.parametrize("silence", [None, 4])
@pytest.mark.parametrize("skip", [math.inf, 1.0])
def test_an_hmm_skips_within_words_and_pauses_between_them(silence, skip):
    first_word = [[0, 1, 2]] + [[0, 2]] * (skip < math.inf)
    pause = [[]] + [[4]] * (silence is not None)
    allowed = [sum(parts, []) for parts in itertools.product(pause, first_word, pause, [[3]], pause)]
    word_starts = torch.tensor([[True, False, False, True]])
    automata = hmm_automata(torch.arange(4)[None], [4], HmmCosts(skip=skip), silence=silence, word_starts=word_starts)
    assert label_paths(automata, 6) == [path for path in sequences(5, 6) if collapsed(path) in allowed]


def test_an_hmm_charges_each_transition():
    costs = HmmCosts(loop=1, forward=10, skip=100, silence_loop=1000, silence_entry=10000)
    automata = hmm_automata(torch.arange(3)[None], [3], costs, silence=3)
    charged = {
        tuple(automata.edges[2, path].tolist()): automata.weights[list(path)].sum() for path in paths(automata, 0, 4)
    }
    assert charged[0, 0, 1, 2] == 31
    assert charged[0, 2, 2, 2] == 112
    assert charged[3, 3, 0, 2] == 11110
    assert charged[3, 0, 2, 3] == 20110


def test_an_empty_hmm_is_silence_or_nothing():
    assert label_paths(hmm_automata(torch.zeros(1, 0, dtype=int), [0], silence=2), 3) == [(2, 2, 2)]
    assert label_paths(hmm_automata(torch.zeros(1, 0, dtype=int), [0]), 3) == []


@pytest.mark.parametrize(("length", "frames"), list(itertools.product(range(5), range(1, 5))))
def test_an_unbounded_staircase_has_each_rising_sequence_once(length, frames):
    assert label_paths(staircase_automata([length]), frames) == list(itertools.combinations(range(length), frames))
    with_loops = staircase_automata([length], with_loop=True)
    assert label_paths(with_loops, frames) == list(itertools.combinations_with_replacement(range(length), frames))


@pytest.mark.parametrize(
    ("limits", "farthest"),
    [
        ({"max_skip": 2}, [2, 3, 4, 5, 5]),
        ({"max_skip": 1, "start_max_skip": 3}, [3, 2, 3, 4, 5]),
        ({"max_skip": 1, "end_max_skip": 3}, [1, 2, 5, 5, 5]),
        ({"start_max_skip": 2, "end_max_skip": 5}, [2, 5, 5, 5, 5]),
    ],
)
def test_skip_limits(limits, farthest):
    steps = {tuple(edge) for edge in staircase_automata([5], **limits).edges[:2].T.tolist()}
    assert steps == {(source, target) for source in range(5) for target in range(source + 1, farthest[source] + 1)}


def test_the_loop_has_every_sequence():
    assert label_paths(loop_automata(2, 3), 2, 1) == list(sequences(3, 2))


def test_state_numbers_are_unique_across_the_batch():
    sources, targets, _, sequence = ctc_automata(torch.tensor([[1, 2], [1, 1], [2, 1]]), [2, 0, 1]).edges.tolist()
    assert len({*zip(sources + targets, sequence * 2, strict=True)}) == len({*sources, *targets})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ctc_automata(torch.tensor([[0]]), [1]), "contain the blank"),
        (lambda: ctc_automata(torch.tensor([[-3]]), [1]), "is -3"),
        (lambda: hmm_automata(torch.tensor([[1]]), [2]), r"target_lengths\[0\] is 2"),
        (lambda: hmm_automata(torch.tensor([[1]]), [1], word_starts=torch.ones(2)), "word_starts must have"),
        (lambda: staircase_automata([-1]), r"lengths\[0\] is -1"),
        (lambda: staircase_automata([3], max_skip=0), "max_skip must be at least 1"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
