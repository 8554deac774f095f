import dataclasses
import itertools
import os
import subprocess

import pytest
import torch

from runtime.kernels import Automata, ctc_automata, fast_baum_welch, full_sum_loss, loop_automata, staircase_automata
from tests.support import ROOT
from tests.test_runtime.test_kernels.support import SEEDS, assert_same, loss_and_gradient, path_scores, random_automata


def baum_welch(am_scores, automata, frames):
    mask = torch.arange(len(am_scores))[:, None] < torch.tensor(frames)
    return fast_baum_welch(am_scores, automata.edges, automata.weights, automata.start_end_states, mask.float())


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_any_automaton_equals_the_sum_over_all_paths(device, seed, normalize):
    torch.manual_seed(seed)
    automata, frames = random_automata(3, classes=4), [4, seed % 4, 2]
    logits, weights = (3 * torch.randn(3, 4, 4)).requires_grad_(), automata.weights.requires_grad_()
    log_probs = logits.double().log_softmax(-1) if normalize else logits.double()
    expected = torch.stack([-path_scores(log_probs, automata, b, frames[b]).logsumexp(0) for b in range(3)])

    losses = full_sum_loss(logits.to(device), automata, frames, normalize=normalize)

    assert_same(losses, expected)
    gradients = [
        torch.autograd.grad(each @ torch.arange(1, 4).to(each), [logits, weights]) for each in (losses, expected)
    ]
    assert_same(*gradients)


@pytest.mark.parametrize("with_loop", [False, True])
@pytest.mark.parametrize(("labels", "frames"), [(2, 2), (3, 2), (3, 3)])
def test_staircase_posteriors_count_the_rising_sequences(device, labels, frames, with_loop):
    choose = itertools.combinations_with_replacement if with_loop else itertools.combinations
    sequences = torch.tensor(list(choose(range(labels), frames)))
    am_scores = torch.zeros(frames, 1, labels, device=device)

    fwdbwd, obs_scores = baum_welch(am_scores, staircase_automata([labels], with_loop=with_loop), [frames])

    assert_same((-fwdbwd[:, 0]).exp(), torch.nn.functional.one_hot(sequences).double().mean(0))
    assert_same((-obs_scores[0, 0]).exp(), torch.tensor(len(sequences)))


def test_a_loop_over_all_labels_returns_the_softmax_however_small(device):
    am_scores = 300 * torch.rand(3, 2, 5)
    fwdbwd, obs_scores = baum_welch(am_scores.to(device), loop_automata(2, 5), [3, 3])
    assert_same(fwdbwd, -(-am_scores.double()).log_softmax(-1))
    assert_same(obs_scores[0], -(-am_scores.double()).logsumexp(-1).sum(0))


def test_fast_baum_welch_has_returnns_layout_and_signs(device):
    logits, frames = torch.randn(3, 4, 5, device=device, requires_grad=True), [4, 2, 1]
    automata = ctc_automata(torch.tensor([[1, 2], [3, 0], [4, 4]]), [2, 1, 2])
    losses = full_sum_loss(logits, automata, frames)
    (gradient,) = torch.autograd.grad(losses.sum(), logits)

    fwdbwd, obs_scores = baum_welch(-logits.log_softmax(-1).transpose(0, 1), automata, frames)

    first, second, _ = losses.tolist()
    assert_same(obs_scores.T, torch.tensor([[first] * 4, [second, second, 0, 0], [torch.inf, 0, 0, 0]]))
    assert_same(logits[0].softmax(-1) - (-fwdbwd[:, 0]).exp(), gradient[0])
    assert fwdbwd[2:, 1].isposinf().all() and fwdbwd[:, 2].isposinf().all() and fwdbwd[:, 0, 3:].isposinf().all()


def test_more_states_and_labels_than_fit_into_a_block(device):
    middle = torch.arange(2, 602)
    edges = torch.stack([middle, middle.roll(1), middle % 150, 0 * middle])
    edges = torch.cat([edges, torch.tensor([[0, 601, 0, 0], [0, 30, 1, 0], [600, 1, 2, 0], [29, 1, 0, 0]]).T], 1)
    automata, logits = Automata(edges, torch.randn(604), torch.tensor([[0], [1]])), torch.randn(1, 3, 150)
    expected = -path_scores(logits.double(), automata, 0, 3).logsumexp(0)
    assert_same(full_sum_loss(logits.to(device), automata, [3], normalize=False)[0], expected)


@pytest.mark.parametrize("seed", range(4))
def test_large_automata_equal_float64(fast_device, seed):
    torch.manual_seed(seed)
    arguments = random_automata(3, classes=200, states=60, edges_each=700), [40, 17, 33]
    logits = torch.randn(3, 40, 200) * (1 + 10 * seed)
    expected = loss_and_gradient(full_sum_loss, logits.double(), *arguments)
    assert_same(loss_and_gradient(full_sum_loss, logits.to(fast_device), *arguments), expected)


def test_an_automaton_without_edges_accepts_only_no_frames(device):
    automata = Automata(torch.zeros(4, 0, dtype=int), torch.zeros(0), torch.tensor([[0, 1, 2], [0, 1, 3]]))
    assert full_sum_loss(torch.randn(3, 1, 2, device=device), automata, [0, 1, 0]).tolist() == [0, torch.inf, torch.inf]


@pytest.mark.parametrize(("row", "value"), [(0, -1), (1, -1), (2, -1), (2, 3), (3, -1), (3, 2)])
def test_an_edge_out_of_range_is_refused(row, value):
    automata = loop_automata(2, 3)
    automata.edges[row, 4] = value
    with pytest.raises(ValueError, match=rf"edges\[{row}\]\[4\] is {value}"):
        full_sum_loss(torch.randn(2, 1, 3), automata, [1, 1])


@pytest.mark.parametrize("field", ["edges", "weights", "start_end_states", "positions"])
def test_a_tensor_of_the_wrong_shape_is_refused(field):
    automata = loop_automata(2, 3)
    with pytest.raises(ValueError, match=f"{field} must have shape"):
        full_sum_loss(
            torch.randn(2, 1, 3), dataclasses.replace(automata, **{field: getattr(automata, field)[1:]}), [1, 1]
        )


def test_a_mask_with_a_gap_is_refused():
    automata, mask = loop_automata(2, 3), torch.tensor([[1, 0], [1, 1]])
    with pytest.raises(ValueError, match="sequence 1 has a gap"):
        fast_baum_welch(torch.randn(2, 2, 3), automata.edges, automata.weights, automata.start_end_states, mask)


@pytest.mark.parametrize("topology", ["ctc", "staircase"])
def test_agrees_with_returnn(tmp_path, topology):
    python = os.environ.get("RETURNN_PYTHON") or pytest.skip("set RETURNN_PYTHON to a Python that has RETURNN")
    automata = ctc_automata(torch.randint(1, 12, (3, 9)), [9, 1, 4])
    if topology == "staircase":
        automata = staircase_automata([12, 3, 7], with_loop=True, max_skip=3)
    mask = torch.arange(30)[:, None] < torch.tensor([30, 5, 22])
    am_scores, weights = -(3 * torch.randn(30, 3, 12)).log_softmax(-1), torch.rand_like(automata.weights)
    arguments = am_scores, automata.edges, weights, automata.start_end_states, mask
    torch.save(arguments, tmp_path / "in.pt")

    subprocess.run(
        [python, ROOT / "benchmarks/kernel_speed_returnn.py", tmp_path / "in.pt", tmp_path / "out.pt"], check=True
    )

    assert_same(fast_baum_welch(*arguments), torch.load(tmp_path / "out.pt")["outputs"], 1e-3)
