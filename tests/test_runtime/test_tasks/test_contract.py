"""`check_task` passes sound tasks, and names the fault of each unsound one."""

import os

import pytest

from runtime.specs import Ref
from runtime.specs.configs.train_ngram import TrainNgramConfig
from runtime.testing import check_task

pytestmark = pytest.mark.usefixtures("in_process")


def copy(text, fault, out_text):
    if fault == "edits":
        text.write_text("edited")
    if fault != "idle":
        with open(out_text, {"appends": "ab", "refuses": "xb"}.get(fault, "wb")) as stream:
            stream.write(os.urandom(8) if fault == "random" else text.read_bytes())


@pytest.fixture
def task(tmp_path):
    (tmp_path / "text").write_text("a b\nb a c\n")
    files = {"text": tmp_path / "text", "out_text": tmp_path / "out"}
    return lambda fault: Ref(f"{__name__}:copy", version=1, fault=fault, **files)


def test_sound_tasks_pass_and_no_file_is_overwritten(task, tmp_path):
    check_task(task(None))
    assert (tmp_path / "out").read_text() == "a b\nb a c\n"
    with pytest.raises(AssertionError, match="would be overwritten"):
        check_task(task(None))
    check_task(TrainNgramConfig(text=tmp_path / "text", order=2, output_file=tmp_path / "lm.arpa.gz"))


def test_an_output_may_be_declared_to_vary(task, tmp_path):
    check_task(task("random"), varying=["out_text"])
    assert (tmp_path / "out").stat().st_size == 8


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("idle", "did not write out_text"),
        ("edits", "changed its input text"),
        ("appends", "another out_text"),
        ("random", "another out_text"),
        ("refuses", "fails on its own outputs"),
    ],
)
def test_a_fault_is_named(task, fault, finding):
    with pytest.raises(AssertionError, match=finding):
        check_task(task(fault))
