"""Leaving out updates that are not finite, and what travels between the ranks when."""

import os
import signal
import types
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError, ProcessFailure
from torch.utils.checkpoint import checkpoint

from runtime.errors import MeropeError
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs import Ref
from runtime.training import rendezvous
from runtime.training.gradient_sums import GradientSums
from runtime.training.launch import launch_ranks
from runtime.training.ranks import RankLostError, Ranks
from runtime.training.updates import NotFiniteError
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, trainer_for, weights_after
from tests.tiny import train_config


def spoiled(tones, folder, allowed, **options):
    model = Ref("tests.test_runtime.test_training.models:Spoiled", version=1, **options)
    config = train_config(tones, folder, model_def=model, train=tones.dev, max_seqs=2)
    return config.replace(training=config.training.replace(skip_non_finite=allowed))


@pytest.mark.parametrize("part", ["loss", "gradient"])
def test_an_update_that_is_not_finite_leaves_no_trace_and_resuming_stays_exact(tones, tmp_path, part, caplog):
    config = spoiled(tones, tmp_path / "parts", 1, steps=[1, 4], part=part)
    states, finished = [], False
    while not finished:
        trainer = trainer_for(config)
        trainer.stop_requested = True
        finished = trainer.run()
        states.append(trainer.model.state_dict())
    assert_same(states[1], states[0])
    assert not torch.equal(states[2]["mean"], states[1]["mean"])
    assert f"left out. The {part} is" in caplog.text
    history = read_learning_rates(tmp_path / "parts/learning_rates")
    assert [epoch.error[":meta:skipped_updates"] for epoch in history.values()] == [1, 1]
    assert_same(final_weights(config), weights_after(config.replace(model=tmp_path / "whole/epoch")))


def test_more_such_updates_than_allowed_end_the_training(tones, tmp_path):
    with pytest.raises(NotFiniteError, match="in step 2.* makes 2 in this epoch, and skip_non_finite allows 1"):
        weights_after(spoiled(tones, tmp_path, 1, steps=[1, 2], part="loss"))


@pytest.fixture
def twin(monkeypatch):
    """Ranks in which a second one has the same gradients. `sent` gains the size of each message."""
    monkeypatch.setattr("runtime.training.ranks._BUCKET_ELEMENTS", 6)
    sent = []
    return types.SimpleNamespace(sent=sent, start_sum=lambda flat: sent.append(len(flat)) or (lambda: flat.mul_(2)))


def test_later_layers_are_sent_before_earlier_ones_are_differentiated(twin):
    layers = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(3)))
    parameters, x = list(layers.parameters()), torch.ones(2)
    expected = [4 * gradient for gradient in torch.autograd.grad(layers(x).sum(), parameters)]
    sums, sent_by_then = GradientSums(parameters, twin), []
    for is_last in False, True:
        hidden = layers[0](x)
        hidden.register_hook(lambda _: sent_by_then.append(len(twin.sent)))
        with sums.backward_pass(is_last):
            layers[1:](hidden).sum().backward()
    assert sent_by_then == [0, 2] and all(sums.finish())
    assert_same([parameter.grad for parameter in parameters], expected)


def test_the_same_buckets_are_sent_whatever_a_rank_has_used(twin):
    layers = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 3))
    sums = GradientSums(list(layers.parameters()), twin)
    assert sums.finish() == [False] * 4
    layers.zero_grad()
    with sums.backward_pass(is_last=True):
        layers[0](torch.ones(2)).sum().backward()
    assert sums.finish() == [True, True, False, False] and twin.sent == [9, 6, 9, 6]


def test_a_gradient_that_comes_in_parts_is_sent_whole(twin):
    layer, x = torch.nn.Linear(2, 2), torch.ones(2, requires_grad=True)
    expected = 2 * torch.autograd.grad(layer(layer(x)).sum(), layer.weight)[0]
    sums = GradientSums(list(layer.parameters()), twin)
    for is_last in False, True:  # the trial of the largest batch, and an update
        layer.zero_grad()
        with sums.backward_pass(is_last):
            checkpoint(layer, checkpoint(layer, x, use_reentrant=True), use_reentrant=True).sum().backward()
    sums.finish()
    assert_same(layer.weight.grad, expected, 1e-6)


@pytest.mark.parametrize(
    "cause, error",
    [
        ("NCCL error in: NCCLUtils.cpp, unhandled system error\nncclSystemError: System call failed", MeropeError),
        ("NCCL error in: NCCLUtils.cpp\nncclRemoteError: a remote process exited prematurely", RankLostError),
        ("retrieving ncclUniqueId from [0] via c10d key-value store, but store->get('0') got error", RankLostError),
    ],
)
def test_a_fault_in_connecting_is_permanent_unless_a_rank_has_gone(tmp_path, monkeypatch, cause, error):
    variables = {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1", rendezvous.FILE_VARIABLE: str(tmp_path / "ranks")}
    monkeypatch.setattr(dist, "init_process_group", init := mock.Mock())
    monkeypatch.setattr(dist, "all_reduce", mock.Mock(side_effect=dist.DistBackendError(cause)))
    with mock.patch.dict(os.environ, variables), pytest.raises(error):
        Ranks(torch.device("cpu"))
    assert init.call_args.kwargs["store"].timeout == init.call_args.kwargs["timeout"] == rendezvous.PATIENCE


@pytest.mark.parametrize("statuses, expected", [([-signal.SIGABRT], os.EX_TEMPFAIL), ([-signal.SIGABRT, 1], 1)])
def test_a_rank_that_the_watchdog_aborts_can_be_resumed(tmp_path, monkeypatch, statuses, expected):
    failures = {rank: ProcessFailure(rank, 0, status, "") for rank, status in enumerate(statuses)}
    monkeypatch.setattr("torch.distributed.run.main", mock.Mock(side_effect=ChildFailedError("runtime", failures)))
    with mock.patch.dict(os.environ), mock.patch("signal.signal"):
        assert launch_ranks(2, 1, tmp_path) == expected
