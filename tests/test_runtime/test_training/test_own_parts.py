"""The slots of a training, and their contract tests."""

import sys
import types

import numpy as np
import pytest

from runtime import specs
from runtime.data.datasets import GeneratedDataset
from runtime.data.transforms import Draws
from runtime.errors import MeropeError
from runtime.specs import Ref, SpecError, Training
from runtime.specs._base import KINDS
from runtime.testing import check_optimizer, check_schedule, check_transform
from tests.support import ROOT
from tests.test_docs.pages import blocks
from tests.test_runtime.test_training import own_parts
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, trainer_for, weights_after
from tests.tiny import RATE, train_config


def own(name, **options):
    return Ref(f"{own_parts.__name__}:{name}", version=1, **options)


@pytest.fixture
def guide(monkeypatch):
    """The specs of the manual's example."""
    modules = []
    for block in blocks(ROOT / "docs/own-training.md", "python")[:2]:
        name = block.code.partition(".py")[0].removeprefix("# ").replace("/", ".")
        modules.append(types.ModuleType(name))
        monkeypatch.setitem(sys.modules, name, modules[-1])
        exec(block.code, vars(modules[-1]))
    yield modules[0]
    for kind in [kind for kind, cls in KINDS.items() if cls.__module__ == modules[0].__name__]:
        del KINDS[kind]


@pytest.mark.parametrize(
    "spec",
    [
        specs.AdamW(),
        specs.Sgd(momentum=0.9),
        Ref("torch.optim:RAdam", version=1),
        own("GroupCounting"),
        own("TwoInOne"),
    ],
)
def test_sound_optimisers_pass(spec):
    check_optimizer(spec)


@pytest.mark.parametrize(
    "spec",
    [
        *[specs.Constant(rate=1), specs.OneCycle(peak=1), specs.InverseSqrt(peak=1, warmup_steps=4)],
        *[specs.PerEpoch(rates=[1, 2]), specs.Newbob(rate=1), own("falling", start=1)],
    ],
)
def test_sound_schedules_pass(spec):
    check_schedule(spec)


@pytest.mark.parametrize("name", ["Gain", "Pairs"])
def test_sound_transforms_pass(name, tones):
    check_transform(own(name))
    check_transform(own(name), corpus=tones.train, vocabulary=tones.vocabulary, sample_rate=RATE)


@pytest.mark.parametrize(
    ("check", "spec", "rule"),
    [
        (check_optimizer, own("Forgetful"), "lacks something"),
        (check_optimizer, own("Deaf"), "must read its rate"),
        (check_optimizer, own("Unreadable"), "plain data"),
        (check_schedule, own("falling", start=0.5), "not negative"),
        (check_schedule, own("Counting"), "keep no state"),
        (check_transform, own("GlobalChance"), "only the given generators"),
        (check_transform, own("Unplanned"), "are planned"),
    ],
)
def test_faults_are_named(check, spec, rule):
    with pytest.raises(AssertionError, match=rule):
        check(spec)


def test_each_utterance_pass_seed_and_transform_has_draws_of_its_own():
    source = GeneratedDataset(3, 2, RATE)
    gains = [
        own_parts.Gain()(source, draws).load(index)[1]["data"][0] / source.load(index)[1]["data"][0]
        for draws in (Draws(1, 0), Draws(1, 1), Draws(2, 0), Draws(1, 0, 1))
        for index in range(3)
    ]
    assert len(set(np.round(gains, 4))) == 12


@pytest.mark.parametrize("optimizer", [None, own("GroupCounting"), own("TwoInOne")], ids=["guide", "groups", "nested"])
def test_own_parts_resume_exactly_whatever_the_loader_processes(guide, optimizer, tones, tmp_path):
    training = Training(
        epochs=2,
        batch_seconds=5,
        optimizer=optimizer or guide.Lion(),
        schedule=guide.Halving(rate=0.01, every=1),
        speed_perturbation=(0.9, 1.1),
        transforms=[own("Pairs"), guide.Silence(max_seconds=0.1)],
    )
    config = train_config(tones, tmp_path / "whole", num_workers=1).replace(training=training)
    expected = weights_after(config)
    config, runs, finished = config.replace(model=tmp_path / "parts/epoch", num_workers=0), 0, False
    while not finished:
        trainer = trainer_for(config)
        trainer.stop_requested = True
        runs, finished = runs + 1, trainer.run()
    assert runs > 3
    assert_same(final_weights(config), expected)


def test_a_changed_option_holds_after_resuming_and_the_moments_stay(tones, tmp_path):
    weights_after(train_config(tones, tmp_path, num_epochs=1))
    optimizer = trainer_for(train_config(tones, tmp_path, optimizer=specs.AdamW(weight_decay=0.5))).updater.optimizer
    assert optimizer.param_groups[0]["weight_decay"] == 0.5
    assert all(optimizer.state[weight]["exp_avg"].any() for weight in optimizer.param_groups[0]["params"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"optimizer": own("matrices_only")}, "has no group for .*Training.freeze"),
        ({"schedule": own("falling", start=0.1)}, "The schedule gives the rate -0.* in epoch 1"),
    ],
)
def test_the_trainer_refuses_what_would_go_wrong_in_silence(tones, tmp_path, keys, message):
    with pytest.raises(MeropeError, match=message):
        trainer_for(train_config(tones, tmp_path, **keys)).run()


def test_a_part_without_code_is_refused_while_the_graph_is_built():
    class Bare(specs.Transform, kind="test-bare/1"):
        pass

    with pytest.raises(SpecError, match="Bare names no code"):
        Training(epochs=1, batch_seconds=1, optimizer=specs.Sgd(), schedule=specs.Constant(rate=1), transforms=[Bare()])
