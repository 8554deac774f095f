import numpy as np
import pytest

from runtime.data.batching import SequenceOrder, order_sequences, pack_batches
from runtime.data.datasets import AudioDataset
from runtime.data.transforms.speed import SpeedPerturbed
from runtime.formats.corpus import Corpus
from runtime.training.plan import Planner
from tests.tiny import RATE, train_config

ORDERINGS = ["default", "reverse", "sorted", "sorted_reverse", "random", "laplace", "laplace:7", "laplace:.10"]


@pytest.mark.parametrize("ordering", ORDERINGS)
def test_batches_hold_each_sequence_once_and_are_as_full_as_the_budget_allows(ordering):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        lengths, max_seqs = rng.integers(1, 130, size=rng.integers(1, 60)), rng.choice([-1, 1, 4])
        batches = pack_batches(order_sequences(lengths, ordering, rng), lengths, 100, max_seqs)

        def fits(batch, lengths=lengths, max_seqs=max_seqs):
            return len(batch) * lengths[batch].max() <= 100 and not 0 < max_seqs < len(batch)

        assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
        assert all(len(batch) == 1 or fits(batch) for batch in batches)
        assert not any(fits([*batch, after[0]]) for batch, after in zip(batches, batches[1:], strict=False))


def test_laplace_sorts_its_bins_up_and_down_in_turn():
    lengths = np.arange(40)
    bins = order_sequences(lengths, "laplace:.10", np.random.default_rng(0)).reshape(4, 10)
    assert [set(np.sign(np.diff(each))) for each in bins] == [{1}, {-1}, {1}, {-1}]


@pytest.mark.parametrize("size", [1, 5, 255, 256, 257, 70_000])
def test_the_parts_of_an_order_are_those_of_the_whole_in_whatever_turn_they_are_asked_for(size):
    """Stored trainings resume in this order."""
    lengths = np.random.default_rng(size).integers(1, 9, size)
    bins = np.array_split(np.random.default_rng(0).permutation(size), 11)
    whole = np.concatenate([b[np.argsort(lengths[b] * (-1) ** i, kind="stable")] for i, b in enumerate(bins)])
    order = SequenceOrder(lengths, "laplace:11", np.random.default_rng(0))
    for number in (3, 0, 6, 3, 1, 2, 5, 4):
        np.testing.assert_array_equal(order.part(number, 7), np.array_split(whole, 7)[number])


def test_sub_epochs_share_out_one_pass_and_the_next_pass_differs(tones, tmp_path):
    dataset, config = AudioDataset(Corpus(tones.train), RATE), train_config(tones, tmp_path, partition_epoch=3)
    seen = [np.concatenate(Planner(dataset, config.training, RATE).plan(epoch)[1]).tolist() for epoch in range(1, 7)]
    assert sorted(sum(seen[:3], [])) == sorted(sum(seen[3:], [])) == list(range(24))
    assert seen[:3] != seen[3:]


def test_speed_perturbation_changes_length_and_pitch_as_planned(tones):
    source = AudioDataset(Corpus(tones.train), RATE)
    fast = SpeedPerturbed(source, np.full(len(source), 1.25))
    before, after = source.load(0)[1]["data"], fast.load(0)[1]["data"]
    assert abs(len(after) - fast.lengths[0]) <= 1 and len(after) == pytest.approx(len(before) / 1.25, abs=1)
    assert np.abs(np.fft.rfft(after[:800])).argmax() == pytest.approx(
        1.25 * np.abs(np.fft.rfft(before[:800])).argmax(), abs=1
    )
