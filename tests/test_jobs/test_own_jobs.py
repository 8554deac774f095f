"""Jobs with their tasks from a user's package: those of docs/own-job.md under the real manager, and their mistakes."""

import dataclasses
import inspect
import json
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import jobs
from jobs import RuntimeJob
from runtime.cli import main
from runtime.models.building import build_model
from runtime.specs import Encoder, File, Normalization, PositiveInt, Ref, SpecError, TrainedModel, Unhashed
from runtime.specs._base import field_types
from runtime.specs.configs import config_classes
from runtime.specs.ref import import_target
from runtime.text.tokenizer import load_tokenizer
from sisyphus import gs, tk
from sisyphus.identity import id_by_present_code
from tests.support import ROOT
from tests.test_docs.pages import blocks
from tests.test_sisyphus.harness import Setup
from tests.tiny import MODEL

GRAPH = """
import sys
from recipe.counting import CountWords
from recipe.filtering import FilterText
from recipe.head import FirstLine
from recipe.weights import WeightNorms
from runtime.specs import Blstm, Ctc, Ref, TrainedModel, Vocabulary
from sisyphus import tk

short = FilterText("text.txt", Ref("recipe.filters:shorter_than", version=1, words=4))
tk.register_output("count", CountWords(FirstLine(short.out_text).out_text, min_length=2).out_count)
vocabulary = Vocabulary(file="text.txt", unit="word")
model = TrainedModel(model_def=Ctc(encoder=Blstm(layers=1, dim=8)), vocabulary=vocabulary, checkpoint="model.pt")
tk.register_output("norms", WeightNorms(model).set_options(verbose=True).out_norms)
assert "torch" not in sys.modules
"""
FILTERS = """
def shorter_than(text, words, out_text):
    out_text.write_text("".join(line for line in text.open() if len(line.split()) < words))
"""
SCALING = """
from jobs import RuntimeJob
from runtime.specs import Spec

def double(factor, out_value):
    out_value.write_text(repr(2 * factor.value))

class Double(RuntimeJob, kind="lab-double/1", builds=double):
    factor: Spec

    def declare(self):
        self.out_value = self.output_var("value")
"""
FACTOR = """
from lab_scaling import Double
from runtime.specs import Spec
from sisyphus import tk

class Factor(Spec, kind="lab-factor/1"):
    value: int

tk.register_output("value", Double(Factor(value=3)).out_value)
"""


def write_guide(setup):
    for block in blocks(ROOT / "docs/own-job.md", "python"):
        setup.write(re.match(r"# (\S+)\n", block.code)[1], block.code)
    setup.write("recipe/filters.py", FILTERS)
    setup.write("config.py", GRAPH)
    setup.write("text.txt", "this line is too long\na few words\nmore\n")
    torch.save({"model": {"weight": torch.tensor([3.0, 4.0])}}, setup.path / "model.pt")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    setup = Setup(tmp_path_factory.mktemp("own") / "setup")
    write_guide(setup)
    try:
        setup.run()
        yield setup
    finally:
        setup.stop()


def output_of(setup, job_class):
    [folder] = setup.path.glob(f"work/*/{job_class}.*/output")
    return folder


def test_the_guides_jobs_run(finished):
    assert finished.read("output/count") == "2" and json.loads(finished.read("output/norms")) == {"weight": 5}
    output = output_of(finished, "WeightNorms")
    assert "{'weight': 5.0}" in (output.parent / "log.run.1").read_text()
    assert "device" in json.loads((output / "provenance.json").read_text())


@pytest.mark.parametrize(
    ("job_class", "words", "expected"),
    [
        ("CountWords", "++min_length 4 ++out_count new/007", "1"),
        ("FilterText", "++words 2 ++out_text new/007", "more\n"),
        ("FirstLine", "++lines 2 ++output_file 007", "a few words\nmore\n"),
    ],
)
def test_a_config_runs_by_hand_from_another_folder(finished, tmp_path, job_class, words, expected):
    config = output_of(finished, job_class) / "config.py"
    subprocess.run([sys.executable, "-m", "runtime", "run", config, *words.split()], cwd=tmp_path, check=True)
    assert (tmp_path / words.split()[-1]).read_text() == expected


def test_the_code_of_each_task_is_watched(finished):
    watched = {"CountWords": "counting", "FilterText": "filters", "FirstLine": "head", "WeightNorms": "weights_task"}
    for job_class, module in watched.items():
        provenance = json.loads((output_of(finished, job_class) / "provenance.json").read_text())
        assert list(provenance["sources"]) == [f"recipe/{module}.py"]
    assert "weights_task.py" not in finished.run()
    finished.write("recipe/weights_task.py", finished.read("recipe/weights_task.py") + "EDITED = True\n")
    assert "weights_task.py" in finished.run()


class Watched(Encoder, kind="test-watched/1", builds="recipe.watched_net:Net"):
    pass


class Holder(RuntimeJob, kind="test-holder/1", builds="runtime.tasks.nop:absent"):
    encoder: Encoder

    def declare(self):
        pass


def test_a_specs_class_and_code_are_watched_but_ours_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    theirs = [tmp_path / "recipe/watched_net.py", tmp_path / "tests/test_jobs/test_own_jobs.py"]
    for file in [*theirs, tmp_path / "runtime/specs/_base.py", tmp_path / "runtime/tasks/nop.py"]:
        file.parent.mkdir(parents=True)
        file.touch()
    assert Holder(Watched()).source_files() == list(map(str, theirs))


def echo(files, rules, size, loud, out_parts):
    assert all(isinstance(file, Path) for file in files.values())
    out_parts["a"].write_text(repr((sorted(files), rules, size, loud)))


class Echo(RuntimeJob, kind="test-echo/1", builds=echo):
    files: Mapping[str, File]
    rules: Normalization = Normalization()
    size: PositiveInt = 1
    loud: Unhashed[bool] = False

    def declare(self):
        self.out_parts = {"a": self.output_path("parts/a")}
        self.out_unused = None
        self.out_rules = self.rules


def variable(folder, value):
    (folder / "value").write_text(repr(value))
    return tk.Variable(str(folder / "value"))


def test_a_function_gets_specs_paths_and_the_values_of_variables(run, tmp_path):
    rules = Normalization(word_map={"a": "b"})
    job = Echo({"x": tmp_path}, rules, variable(tmp_path, 3))
    assert job.set_options(loud=True, log_verbosity=1) is Echo({"x": tmp_path}, rules, job.size)
    assert Path(run(job).out_parts["a"].get_path()).read_text() == repr((["x"], rules, 3, True))


def test_a_variable_is_checked_against_its_field(run, tmp_path):
    with pytest.raises(SpecError, match="size must be at least 1"):
        run(Echo({}, size=variable(tmp_path, 0)))


def test_an_unhashed_field_is_no_argument():
    with pytest.raises(SpecError, match="set_options"):
        Echo({}, loud=True)
    with pytest.raises(SpecError, match="without changing the id"):
        Echo({}).set_options(size=2)


def job_class(fields, base=RuntimeJob, **header):
    return type(base)("Mine", (base,), {"__annotations__": fields, "declare": lambda self: None}, **header)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: job_class({}, kind="train/1"), "jobs.training.Train has already"),
        (lambda: job_class({}, builds=echo)(), "needs a kind"),
        (lambda: job_class({}, kind="test-a/1")(), "names no task"),
        (lambda: job_class({}, builds=lambda: None), "top level of a module"),
        (lambda: job_class({}, builds="recipe.counting.count"), "module:function"),
        (lambda: job_class({}, jobs.Recog, builds=echo), "both builds= and a method config"),
        (lambda: job_class({"device": str}, builds=echo), "named 'device'"),
        (lambda: job_class({"rqmt": str}, builds=echo), "named 'rqmt'"),
        (lambda: job_class({"sise": int}, kind="test-b/1", builds=echo)(1), "no argument 'sise'. Did you mean 'size'"),
        (lambda: job_class({"size": int}, kind="test-c/1", builds=echo)(1), "needs a value for files"),
        (lambda: job_class({"task": Ref, "n": int}, kind="test-d/1")(Ref("a:b", version=1, n=1), 2), "named 'n'"),
    ],
)
def test_mistakes_are_named_while_the_graph_is_built(mistake, message):
    with pytest.raises(SpecError, match=message):
        mistake()


def test_a_config_written_by_hand(tmp_path, in_process, capsys):
    config = tmp_path / "config.py"
    config.write_text(
        "from pathlib import Path\nfrom runtime.specs import Ref\n"
        f"task = Ref('{__name__}:echo', version=1, files={{}}, rules=None, size=1)\n"
        f"folder = Path('{tmp_path}')\nloud = False\nout_parts = {{'a': folder / 'a'}}\n"
    )
    assert main(["run", str(config), "++size", "5"]) == 0
    assert (tmp_path / "a").read_text() == "([], None, 5, False)"
    assert main(["run", "--check", str(config), "++sise", "5"]) == 2
    assert "Did you mean 'size'" in capsys.readouterr().err


def note(backend, network, out_note):
    out_note.write_text(f"{backend} {network}")


def test_arguments_may_have_the_names_of_returnns_keys(run):
    cls = job_class({"backend": str, "network": Mapping[str, int]}, kind="test-note/1", builds=note)
    cls.declare = lambda self: setattr(self, "out_note", self.output_path("note"))
    assert Path(run(cls("jax", {"a": 1})).out_note.get_path()).read_text() == "jax {'a': 1}"


class Note(RuntimeJob, kind="test-default-factory/1", builds=note):
    backend: str
    network: Mapping[str, int] = dataclasses.field(default_factory=lambda: {"a": 1})

    def declare(self):
        self.out_note = self.output_path("note")


def test_a_field_with_a_default_factory_may_be_omitted():
    job = Note("jax")
    assert job.network == {"a": 1} and job is Note("jax", {"a": 1}) is not Note("jax", {})
    assert id_by_present_code(pickle.loads(pickle.dumps(job))) == job.job_id()


def test_our_own_tasks_exist_and_fit_their_jobs():
    ours = [cls for cls in config_classes().values() if cls.__module__.startswith("runtime.")]
    assert all(callable(import_target(cls.builds)) for cls in ours) and len(ours) >= 40
    for cls in (getattr(jobs, name) for name in jobs.__all__):
        if getattr(cls, "builds", ""):
            assert field_types(cls).keys() <= inspect.signature(import_target(cls.builds)).parameters.keys()


def test_a_spec_may_stand_in_a_config_of_any_name_and_a_job_on_the_python_path(tmp_path, monkeypatch):
    (tmp_path / "lab_scaling.py").write_text(SCALING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    setup = Setup(tmp_path / "setup")
    setup.write("config/01-first.py", FACTOR)
    try:
        setup.run("config/01-first.py")
    finally:
        setup.stop()
    assert setup.read("output/value") == "6"


def test_the_guides_task_reads_a_corpus_and_runs_a_trained_model(tones, tmp_path):
    [code] = [block.code for block in blocks(ROOT / "docs/own-job.md", "python") if "def mean_frames" in block.code]
    exec(code, names := {})
    network = build_model(MODEL, load_tokenizer(tones.vocabulary)).eval()
    torch.save({"model": network.state_dict()}, tmp_path / "model.pt")
    model = TrainedModel(model_def=MODEL, vocabulary=tones.vocabulary, checkpoint=tmp_path / "model.pt")
    names["mean_frames"](model, tones.dev, torch.device("cpu"), tmp_path / "means.npz")
    audio = torch.from_numpy(soundfile.read(tones.dev.with_name("dev-3.wav"), dtype="float32")[0])
    expected = network.encode(audio[None], torch.tensor([len(audio)]))[0][0].mean(0)
    means = np.load(tmp_path / "means.npz")
    assert len(means) == 6 and torch.allclose(torch.from_numpy(means["dev-3"]), expected, atol=1e-6)
