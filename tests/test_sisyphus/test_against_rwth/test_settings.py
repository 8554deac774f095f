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
    program = [sys.executable, Path(__file__).parent / "settings_hooks.py"]
    environment = os.environ | {"PYTHONPATH": str(package_root), "USER": "someone"}
    result = subprocess.run(program, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_hooks_of_every_settings_file_for_slurm_answer_alike(i6_experiments, rwth_sis, tmp_path):
    texts = {file: file.read_text() for file in sorted(i6_experiments.rglob("*settings*.py"))}
    for_slurm = {file: text for file, text in texts.items() if "SimpleLinuxUtility" in text}
    assert len(for_slurm) >= 10
    for file, text in for_slurm.items():
        for name, choice in BLANKS.items():
            text = text.replace(f'{name} = "<...>"', f"{name} = {choice!r}")
        (tmp_path / "settings.py").write_text(text)
        assert answers_of_hooks(ROOT, tmp_path) == answers_of_hooks(Path(rwth_sis[1]).parent, tmp_path), file
