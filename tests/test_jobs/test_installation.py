"""What jobs say about missing extras, a foreign `sisyphus` and the site's resources."""

import re
import shlex
import sys
import tomllib
import types

import pytest

from jobs import CorpusText, ExportOnnx, _installation
from runtime.specs import CausalLm, HuggingFace, _extras
from sisyphus import gs, tk
from tests.support import ROOT
from tests.test_sisyphus.harness import Setup

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev", "docs"}))
def test_the_command_installs_the_extra_into_this_environment(extra):
    words = shlex.split(_extras.install_command(extra))
    assert sys.executable in words and words[-len(EXTRAS[extra]) :] == EXTRAS[extra]
    assert _extras.MODULES[extra] == tuple(re.match(r"\w+", line)[0] for line in EXTRAS[extra])


def test_classes_arguments_and_options_need_extras_unless_the_runtime_is_elsewhere(monkeypatch):
    monkeypatch.setattr(_installation, "is_installed", lambda extra: False)
    arguments = {"scorers": {"lm": CausalLm(source=HuggingFace(name="a/b"))}, "use_tensorboard": True}
    job = CorpusText(tk.Path("/without/wrapper"))
    assert _installation.missing_extras(job, "", {}) == []
    assert _installation.missing_extras(job, ExportOnnx.extra, arguments) == ["onnx", "tensorboard", "hf"]
    for setting, value in {"RUNTIME_PYTHON": "python", "worker_wrapper": lambda job, task, call: call}.items():
        with monkeypatch.context() as patch:
            patch.setattr(gs, setting, value, raising=False)
            assert _installation.missing_extras(job, ExportOnnx.extra, arguments) == []


def test_the_wrapper_that_counts_is_the_one_that_the_job_was_created_with(monkeypatch):
    monkeypatch.setattr(_installation, "is_installed", lambda extra: False)
    with monkeypatch.context() as patch:
        patch.setattr(gs, "worker_wrapper", lambda job, task, call: call)
        job = CorpusText(tk.Path("/with/wrapper"))
    assert _installation.missing_extras(job, "onnx", {}) == []


def test_a_job_without_its_extra_is_named_at_once_and_never_submitted(tmp_path):
    setup = Setup(tmp_path / "setup")
    setup.config("""
        import sys
        sys.modules["transformers"] = None
        from jobs import ImportCtcModel
        from runtime.specs import HuggingFace
        tk.register_output("model", ImportCtcModel(HuggingFace(folder=tk.Path("recipe"))).out_checkpoint)
        target("other")
    """)
    text = setup.run(status=1)
    advice = f'ImportCtcModel needs the extra "hf". Run `{_extras.install_command("hf")}`'
    assert f"Warning: {advice}" in text.splitlines()[0] and f"cannot start: {advice}" in text
    assert setup.events() == ["start other", "end other"] and not (setup.path / "work/jobs").exists()


def test_a_foreign_sisyphus_is_named_only_where_merope_is_installed(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(_installation, "sisyphus", types.SimpleNamespace(__path__=[str(tmp_path / "sisyphus")]))
    _installation.warn_of_overwritten_sisyphus()
    assert caplog.messages == []
    (tmp_path / "merope-1.dist-info").mkdir()
    _installation.warn_of_overwritten_sisyphus()
    assert "pip uninstall sisyphus merope" in caplog.text


def test_mistakes_in_resources(monkeypatch, caplog):
    monkeypatch.setattr(gs, "RESOURCES", {"Trian": {}, "MyOwn": {}, "CorpusText": {"memory": 9}}, raising=False)
    CorpusText(tk.Path("/resources/a"))
    assert caplog.messages == [
        "Warning: RESOURCES in settings.py names 'Trian'. Did you mean 'Train'?",
        "Warning: RESOURCES['CorpusText'] in settings.py has 'memory'. Write 'mem'.",
    ]
    monkeypatch.setattr(gs, "RESOURCES", {"Train": 3})
    with pytest.raises(Exception, match="must hold a dict for each class"):
        CorpusText(tk.Path("/resources/b"))
