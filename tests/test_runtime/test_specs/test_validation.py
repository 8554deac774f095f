import dataclasses
import pathlib

import numpy as np
import pytest

from runtime.specs import AdamW, Blstm, Conformer, Ctc, ModelDef, OneCycle, Ref, SpecError, Training, Vocabulary

BLSTM = Blstm(layers=2, dim=8)


def training(**changes):
    return Training(**{"epochs": 1, "batch_seconds": 9, "optimizer": AdamW(), "schedule": OneCycle(peak=1), **changes})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Blstm(layer=2, dim=8), "no option 'layer'. Did you mean 'layers'"),
        (lambda: Blstm(layers=2), "needs a value for dim"),
        (lambda: Blstm(2, 8), "keywords only"),
        (lambda: Blstm(layers=2.5, dim=8), "Blstm.layers must be a whole number, not 2.5"),
        (lambda: Blstm(layers=True, dim=8), "whole number, not True"),
        (lambda: Blstm(layers=0, dim=8), "at least 1"),
        (lambda: BLSTM.replace(dropout=1), "below 1"),
        (lambda: OneCycle(peak="1e-3"), "must be a number"),
        (lambda: OneCycle(peak=float("nan")), "NaN"),
        (lambda: OneCycle(peak=1, decay="cos"), "'linear' or 'cosine'"),
        (lambda: AdamW(betas=(0.9,)), "a tuple of 2"),
        (lambda: Conformer(layers=1, dim=10, heads=4), "multiple"),
        (lambda: Ctc(encoder=AdamW()), "an Encoder or a Ref"),
        (lambda: Ctc(encoder=Blstm), "an Encoder or a Ref"),
        (lambda: ModelDef(), "abstract.*Ctc"),
        (lambda: training(freeze="encoder.*"), "must be a list"),
        (lambda: training(speed_perturbation=[1, "x"]), r"speed_perturbation\[1\]"),
        (lambda: training(ordering="laplace:0"), "ordering must be"),
        (lambda: training(batch_labels=5), "either batch_seconds"),
        (lambda: training(optimizer={"class": "adamv"}), "Did you mean 'adamw'"),
        (lambda: Ref("mine.Net", version=1), "target like"),
        (lambda: Ref("mine:Net", version=1, f=lambda: 1), r"options\['f'\].*cannot be hashed"),
        (lambda: Ref("mine:Net", version=1, w={"a": [np.zeros(2)]}), r"options\['w'\]\['a'\]\[0\]"),
    ],
)
def test_a_mistake_is_refused_by_the_name_of_its_field(build, message):
    with pytest.raises(SpecError, match=message):
        build()


def test_equal_intentions_are_equal_specs():
    assert repr(OneCycle(peak=1)) == repr(OneCycle(peak=np.float32(1)))
    assert repr(Blstm(layers=2.0, dim=np.int64(8), dropout=-0.0)) == repr(BLSTM.replace(dropout=0))
    assert training(freeze=["a"], optimizer={"class": "adamw"}) == training(freeze=("a",))
    assert Vocabulary(file="a/b", unit="word") == Vocabulary(file=pathlib.Path("a/b"), unit="word")


def test_specs_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        BLSTM.dim = 3


def test_a_ref_builds_its_target_and_explains_a_wrong_name():
    assert Ref("fractions:Fraction", version=1, numerator=1).build(denominator=4) == 0.25
    with pytest.raises(SpecError, match="no module 'fraktions'"):
        Ref("fraktions:Fraction", version=1).build()
    with pytest.raises(SpecError, match="has no 'Fraktion'"):
        Ref("fractions:Fraktion", version=1).build()
