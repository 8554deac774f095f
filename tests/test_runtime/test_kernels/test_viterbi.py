import pytest
import torch

from runtime.kernels import ctc_automata, hmm_automata, loop_automata, viterbi_alignment
from tests.test_runtime.test_kernels.support import SEEDS, assert_same, path_scores, paths, random_automata


@pytest.mark.parametrize("seed", SEEDS)
def test_finds_the_best_of_all_paths(device, seed):
    torch.manual_seed(seed)
    automata, frames, logits = random_automata(3, classes=4), [5, seed % 4, 3], 3 * torch.randn(3, 5, 4)

    alignment = viterbi_alignment(logits.to(device), automata, frames)

    for b, length in enumerate(frames):
        scores = path_scores(logits.double().log_softmax(-1), automata, b, length)
        score_of = dict(zip(paths(automata, b, length), scores.tolist(), strict=True)) or {(): -torch.inf}
        path = tuple(edge for edge in alignment.edges[b].tolist() if edge >= 0)
        padding = [-1] * (5 - len(path))
        best = pytest.approx(max(score_of.values()), abs=1e-4)  # of paths that tie, rounding may favour any
        assert score_of[path] == best and alignment.scores[b].item() == best
        assert alignment.edges[b].tolist() == [*path, *padding]
        assert alignment.labels[b].tolist() == [*automata.edges[2, list(path)].tolist(), *padding]


def test_positions_tell_equal_labels_apart(device):
    logits = 9.0 * torch.nn.functional.one_hot(torch.tensor([[0, 1, 1, 0, 1, 2]])).to(device)
    targets = torch.tensor([[1, 1, 2]])
    hmm = hmm_automata(targets, [3], silence=0, word_starts=torch.tensor([[True, True, False]]))
    for automata in hmm, ctc_automata(targets, [3]):
        assert viterbi_alignment(logits, automata, [6]).positions.tolist() == [[-1, 0, 0, -1, 1, 2]]


def test_of_equal_edges_the_first_wins(device):
    logits = torch.tensor([[[0.0] * 7, [0, 0, 1, 0, 0, 1, 1]]], device=device)
    assert viterbi_alignment(logits, loop_automata(1, 7), [2]).labels.tolist() == [[0, 2]]


def test_a_nan_is_reported_unless_it_is_padding(device):
    logits = torch.zeros(2, 2, 3, device=device)
    logits[:, 1, 2] = torch.nan
    alignment = viterbi_alignment(logits, loop_automata(2, 3), [2, 1], normalize=False)
    assert alignment.scores.isnan().tolist() == [True, False]
    assert alignment.labels.tolist() == [[-1, -1], [0, -1]]


def test_4000_frames_equal_float64(fast_device):
    logits, automata = 5 * torch.randn(1, 4000, 9), ctc_automata(torch.randint(1, 9, (1, 300)), [300])
    expected = viterbi_alignment(logits.double(), automata, [4000], normalize=False)
    assert_same(viterbi_alignment(logits.to(fast_device), automata, [4000], normalize=False), expected)
