import pathlib

import pytest

from jobs import AvgCheckpoints, InitModel, Train
from jobs._identity import plain
from runtime.specs import AdamW, Blstm, Ctc, OneCycle, Ref, SpecError, Training, Vocabulary
from runtime.specs._base import KINDS
from runtime.specs.models import Encoder, ModelDef
from sisyphus import tk

VOCABULARY = Vocabulary(file=tk.Path("/site/vocab", hash_overwrite="vocab"), unit="word")
MODEL = Ctc(encoder=Blstm(layers=2, dim=8))
TRAINING = Training(epochs=2, batch_seconds=10, optimizer=AdamW(), schedule=OneCycle(peak=1))


def train(training=TRAINING, model=MODEL, corpus="data/train.jsonl"):
    return Train(InitModel(model, VOCABULARY).out_model, corpus, "data/dev.jsonl", training)


def test_a_new_field_with_a_default_and_a_new_module_change_no_id():
    class Before(Encoder, kind="example/1"):
        dim: int

    del KINDS["example/1"]

    class After(Encoder, kind="example/1"):
        __module__ = "builtins"
        dim: int
        gated: bool = False

    class Bumped(Encoder, kind="example/2"):
        dim: int

    def job_id(encoder):
        return train(model=Ctc(encoder=encoder)).job_id()

    assert job_id(Before(dim=1)) == job_id(After(dim=1)) == job_id(After(dim=1, gated=False))
    assert len({job_id(Before(dim=1)), job_id(After(dim=1, gated=True)), job_id(Bumped(dim=1))}) == 3


def test_a_new_argument_of_a_job_with_a_default_changes_no_id():
    class Later(InitModel):
        warm: bool = False

    assert Later(MODEL, VOCABULARY).job_id().split(".")[-1] == InitModel(MODEL, VOCABULARY).job_id().split(".")[-1]


def test_spelling_changes_no_id():
    spelt_out = TRAINING.replace(epochs=2.0, batch_seconds=10.0, seed=42, optimizer=AdamW(betas=[0.9, 0.999]))
    assert train(spelt_out, corpus=pathlib.Path("data/train.jsonl")) is train(corpus=tk.Path("data/train.jsonl"))
    assert InitModel(MODEL, VOCABULARY, seed=42.0, preload=[]) is InitModel(MODEL, VOCABULARY)


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"batch_seconds": 11}, {"accumulation": 2}, {"world_size": 2}, {"precision": "bfloat16"}],
)
def test_what_changes_the_result_changes_the_id(change):
    assert train(TRAINING.replace(**change)) is not train()


def test_resources_and_options_change_no_id():
    job = train(TRAINING.replace(seed=7))
    before = job.job_id()
    job.rqmt["mem"] = 64
    assert job.set_options(checkpoint_seconds=60, device="cpu").job_id() == before
    with pytest.raises(SpecError, match="'batch_size' is no option that can be set without changing the id"):
        job.set_options(batch_size=1)


def test_an_external_file_with_a_logical_name_has_one_id_on_every_site():
    elsewhere = VOCABULARY.replace(file=tk.Path("/elsewhere/vocab", hash_overwrite="vocab"))
    assert InitModel(MODEL, elsewhere).job_id() == InitModel(MODEL, VOCABULARY).job_id()


def test_every_path_inside_a_spec_is_a_dependency():
    produced = train().out_learning_rates
    job = InitModel(Ref("mine:Net", version=1, a={"deep": [produced]}, b=pathlib.Path("/table")), VOCABULARY)
    assert {path.get_path() for path in job._sis_inputs} >= {produced.get_path(), "/table"}


def test_a_list_is_never_mistaken_for_a_spec():
    assert plain(("adamw/1", {}), "x") != plain(AdamW(), "x")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: InitModel(lambda: 1, VOCABULARY), "InitModel.model_def must be"),
        (lambda: train(TRAINING.replace(batch_seconds=None, batch_labels=9)), "batch_seconds"),
        (lambda: train().model_at(3), "no epoch 3"),
        (lambda: AvgCheckpoints([]), "At least one"),
        (
            lambda: AvgCheckpoints([train().out_model, train(model=Ctc(encoder=Blstm(layers=1, dim=8))).out_model]),
            "one network",
        ),
    ],
)
def test_mistakes_fail_while_the_graph_is_built(build, message):
    with pytest.raises(SpecError, match=message):
        build()


@pytest.mark.parametrize(("each", "both"), [(4, 8), ("16", "32"), ("1.5G", "3G"), ("16GB", "32GB")])
def test_a_node_asks_for_the_resources_of_all_its_ranks(each, both):
    job = train(TRAINING.replace(world_size=4, seed=9))
    job.rqmt.update(gpu=1, mem=each, time=3, multi_node_slots=2)
    [task] = job.tasks()
    assert [task._rqmt[key] for key in ("gpu", "mem", "time")] == [2, both, 3]


class Tagger(ModelDef, kind="test-tagger/1", builds="lab.tagger:Tagger"):
    features: int = 40


def test_a_field_named_features_makes_no_model_of_audio():
    training = TRAINING.replace(batch_seconds=None, batch_labels=9)
    assert train(training, Tagger()).config().training.batch_labels == 9
