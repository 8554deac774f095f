"""The lab's own settings files. Their hooks are called, and nothing is submitted."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

#: Some files are templates, whose user has to choose these.
BLANKS = {"SUBMIT_ENGINE": "slurm", "CONTAINER_MODE": "apptainer"}


def answers_of_hooks(package_root, folder):
    """Or the last line of the error."""
    program = [sys.executable, Path(__file__).parent / "settings_hooks.py"]
    environment = os.environ | {"PYTHONPATH": str(package_root), "USER": "someone"}
    result = subprocess.run(program, cwd=folder, env=environment, capture_output=True, text=True)
    return result.stderr.splitlines()[-1] if result.returncode else json.loads(result.stdout.splitlines()[-1])


def test_every_settings_file_loads_and_its_hooks_answer_alike(i6_experiments, rwth_root, tmp_path):
    files = sorted(i6_experiments.resolve().rglob("*settings*.py"))
    assert len(files) >= 12
    for file in files:
        text = file.read_text()
        for name, choice in BLANKS.items():
            text = text.replace(f'{name} = "<...>"', f"{name} = {choice!r}")
        (tmp_path / "settings.py").write_text(text)
        if "sisyphus.sisyphus." in text:  # one file's `engine` imports from a package that neither has
            for root in (ROOT, rwth_root):
                assert answers_of_hooks(root, tmp_path) == "ModuleNotFoundError: No module named 'sisyphus.sisyphus'"
            (tmp_path / "settings.py").write_text(text.replace("sisyphus.sisyphus.", "sisyphus."))
        ours, theirs = (answers_of_hooks(root, tmp_path) for root in (ROOT, rwth_root))
        assert isinstance(ours, list) and ours == theirs, file
