import dataclasses
import inspect
import re
from pathlib import Path

import pytest

from runtime import specs
from runtime.cli import main
from runtime.config import dummy_run
from runtime.specs._base import field_types
from runtime.specs._render import render_config
from runtime.specs.configs.alignment import AlignConfig
from runtime.specs.configs.recognition import SearchConfig
from runtime.specs.models import AcousticModel, EndToEndModel
from tests.by_hand import run
from tests.support import ROOT
from tests.tiny import BLSTM, CONFORMER, FEATURES, MODEL, train_config

SMALL = {"layers": 1, "dim": 8, "heads": 2, "joint_dim": 8, "prior_scale": 0.3}


def shipped(base):
    """A small instance of each public spec below `base` that needs no file, with each choice for its required parts."""
    for cls in (getattr(specs, name) for name in specs.__all__):
        if not (inspect.isclass(cls) and issubclass(cls, base) and cls.kind):
            continue
        unset = [f.name for f in dataclasses.fields(cls) if f.default is f.default_factory is dataclasses.MISSING]
        sizes = {name: SMALL[name] for name in unset if name in SMALL}
        sizes |= {"features": FEATURES} if issubclass(cls, AcousticModel) else {}
        parts = {name: _choices(name, field_types(cls)[name]) for name in unset if name not in SMALL}
        if all(parts.values()):
            for turn in range(max(map(len, parts.values()), default=1)):
                yield cls(**sizes, **{name: choices[turn % len(choices)] for name, choices in parts.items()})


def _choices(name, hint):
    if name == "encoder":
        return [BLSTM, CONFORMER]
    base = getattr(hint, "__args__", [hint])[0]
    return list(shipped(base)) if hasattr(base, "kind") else []


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != "more.py"}


@pytest.mark.parametrize("model_def", list(shipped(specs.ModelDef)), ids=lambda spec: type(spec).__name__)
def test_every_shipped_model_is_rendered_loaded_and_run(model_def, tones, experiment, capsys):
    configs = [train_config(tones, experiment, model_def=model_def, train="absent", dev="absent")]
    if isinstance(model_def, EndToEndModel):
        keys = {"corpus": "absent", "search": specs.Greedy(), "output_best": "best.py", "load": "absent.pt"}
        configs.append(SearchConfig(model_def=model_def, vocabulary=tones.vocabulary, **keys))
    for config in configs:
        Path("config.py").write_text(render_config(config))
        before = files_in(experiment)
        assert main(["run", "--check", "config.py"]) == 0
        log = capsys.readouterr().err
        assert "epoch 1/1 done" in log or "Recognised" in log
        assert files_in(experiment) == before


@pytest.mark.parametrize(
    "task", ["train", "eval", "analyze", "forward", "classify", "compute_priors", "initialize_model"]
)
def test_a_check_needs_no_data_and_keeps_no_file(experiment, task):
    for name in ("train.hdf", "dev.hdf"):
        Path(name).unlink()
    before = files_in(experiment)
    more = "class forward_callback(rf.ForwardCallbackIface):\n    def finish(self): open('mine', 'w')"
    assert run("--check", more=more, task=task, output_file="out", world_size=2) == 0
    assert files_in(experiment) == before


SHORTHAND = """
extern_data = {{"data": {{"dim": 2}}, "classes": {{"dim": 4, "sparse": True}}, "words": {{"dim": 4, "sparse": True}}}}
def get_model():
    return torch.nn.Sequential(torch.nn.Conv1d(2, 8, {convolution}), torch.nn.BatchNorm1d(8), torch.nn.Conv1d(8, 4, 1))
def train_step(model, extern_data):
    logits, classes = model(extern_data["data"].raw_tensor.transpose(1, 2)), extern_data["classes"]
    losses = torch.nn.functional.cross_entropy(logits, classes.raw_tensor.long(), reduction="none")
    rf.get_run_ctx().mark_as_loss(losses, "ce", dims=classes.dims)
    assert model.training == rf.get_run_ctx().train_flag and extern_data["words"].raw_tensor.shape[1] < 5
    {last_line}
"""


@pytest.mark.parametrize("convolution", ["1", "3, stride=3, padding=1", "7, stride=2"])
@pytest.mark.parametrize("words", [["--check"], ["++task", "initialize_model"]])
def test_generated_labels_are_as_many_as_the_model_wants(experiment, convolution, words):
    assert run(*words, more=SHORTHAND.format(convolution=convolution, last_line="")) == 0


def test_the_fault_that_a_check_shows_is_not_that_of_its_labels(experiment):
    with pytest.raises(NameError, match="misspelt"):
        run("--check", more=SHORTHAND.format(convolution="7, stride=2", last_line="misspelt"))


@pytest.mark.parametrize("task", ["train", "initialize_model", "forward"])
def test_a_check_does_without_weights_that_do_not_exist_yet(experiment, capsys, task):
    preloads = {"base": {"filename": "later.pt", "prefix": "0.", "init_for_train": "always"}}
    assert run("--check", task=task, preload_from_files=preloads, output_file="out") == 0
    assert "later.pt does not exist" in capsys.readouterr().err


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize(
    "model", [MODEL, specs.Hmm(encoder=BLSTM, features=FEATURES, prior_scale=0.3)], ids=["ctc", "hmm"]
)
def test_a_check_aligns(experiment, capsys, model, unit):
    Path("labels.txt").write_text("a\nb\n")
    config = AlignConfig(
        model_def=model,
        vocabulary=specs.Vocabulary(file="labels.txt", unit=unit),
        **dict.fromkeys(["forward_data", "output_file", "word_times_file", "unaligned_file"], "absent"),
    )
    Path("config.py").write_text(render_config(config))
    assert main(["run", "--check", "config.py"]) == 0
    assert "Aligned 6 utterances" in capsys.readouterr().err and not Path("absent").exists()


def test_a_check_searches_without_an_lm_that_does_not_exist_yet(tones, experiment, capsys):
    search = specs.BeamSearch(size=2, lm=specs.Ngram(file="later.arpa"), prior="later.txt", scales={"lm": 1})
    config = SearchConfig(model_def=MODEL, vocabulary=tones.vocabulary, corpus="a", search=search, output_best="b")
    Path("config.py").write_text(render_config(config))
    assert main(["run", "--check", "config.py"]) == 0
    assert "later.arpa does not exist" in capsys.readouterr().err


def test_a_check_finds_a_fault_in_the_model(experiment):
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        dummy_run(["returnn.config"], {"extern_data": '{"data": {"dim": 3}, "classes": {"dim": 4, "sparse": True}}'})


@pytest.mark.parametrize("page", ["from-returnn.md", "runtime.md"])
def test_the_configs_in_the_manual_run(experiment, page, capsys):
    Path("vocab.txt").write_text("a\nb\n")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    Path("config.py").write_text("\n".join(block for block in blocks if "tk.Path" not in block))  # those are setups
    assert main(["run", "config.py", "--check"]) == 0
    assert "epoch 1/1 done" in capsys.readouterr().err


@pytest.mark.parametrize("task", ["train", "forward", "analyze_data", "cleanup_old_models"])
def test_a_dry_run_changes_no_file(trained_experiment, task):
    before = files_in(trained_experiment)
    rule = {"keep_last_n": 1, "keep_best_n": 0}
    assert run(task=task, dry_run=True, num_epochs=4, output_file="out", cleanup_old_models=rule, confirmed=True) == 0
    assert files_in(trained_experiment) == before
