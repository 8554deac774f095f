import sys
from pathlib import Path

import pytest

from runtime.cli import main
from runtime.returnn import imports
from tests.test_runtime.test_returnn.support import write_ogg_zips


@pytest.fixture
def run(tmp_path, monkeypatch, in_process, tones):
    """`merope run` on a config's text, where RETURNN is not installed, in a folder with the tones as OggZips."""

    def run(text, *words, **overrides):
        Path("returnn.config").write_text(text)
        flat = [word for key, value in overrides.items() for word in (f"++{key}", str(value))]
        return main(["run", *words, "returnn.config", *flat])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(imports._FINDER, "_theirs", lambda name, path: None)
    write_ogg_zips(tones, tmp_path)
    yield run
    for name in [name for name in sys.modules if name.partition(".")[0] == "returnn"]:
        del sys.modules[name]
