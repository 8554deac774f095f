"""Which changes to a folder count as a changed input."""

import os
import shutil

import pytest

from sisyphus import gs, tk
from sisyphus.worker import external_inputs
from tests.test_sisyphus.test_job import Holder


def rewrite(file, text):
    """At a time that any file system tells from the last."""
    later = file.stat().st_mtime + 10
    file.write_text(text)
    os.utime(file, (later, later))


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    (tmp_path / "corpus/audio").mkdir(parents=True)
    for name in ("text", "audio/a"):
        (tmp_path / "corpus" / name).write_text("one")
    return tmp_path / "corpus"


def is_noticed(folder, change):
    job = Holder(tk.Path(str(folder)))
    job._sis_setup_directory()
    external_inputs.record_inputs(job._sis_folder(), external_inputs.external_files(job))
    job._sis_folder().mark_finished()
    change(folder)
    return bool(external_inputs.changed_inputs([job]))


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        pytest.param(lambda folder: rewrite(folder / "audio/a", "two"), True, id="edited"),
        pytest.param(lambda folder: (folder / "audio/b").write_text("new"), True, id="added"),
        pytest.param(lambda folder: (folder / "text").unlink(), True, id="removed"),
        pytest.param(lambda folder: rewrite(folder / "text", "one"), False, id="touched"),
        pytest.param(lambda folder: (folder / ".text.swp").write_text("new"), False, id="hidden"),
        pytest.param(shutil.rmtree, False, id="gone"),
    ],
)
def test_changes_in_a_folder(corpus, change, counts):
    assert is_noticed(corpus, change) == counts


@pytest.mark.parametrize("kind", ["checkout", "large", "setup"])
def test_folders_that_are_not_watched(corpus, monkeypatch, kind):
    if kind == "checkout":
        (corpus / ".git").mkdir()
    elif kind == "large":
        monkeypatch.setattr(external_inputs, "_MOST_ENTRIES", 2)
    assert not is_noticed(corpus.parent if kind == "setup" else corpus, lambda _: rewrite(corpus / "text", "longer"))
