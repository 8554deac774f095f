"""Real graphs, for a test and a benchmark. Each line of graphs.txt has a name and configs in rwth-i6/i6_experiments."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
GRAPHS = {name: configs for name, *configs in map(str.split, (HERE / "graphs.txt").read_text().splitlines())}
#: Recipes read these while they build graphs. Nothing is run.
SETTINGS = {
    "RETURNN_PYTHON_EXE": "/usr/bin/python3",
    "RETURNN_ROOT": "/opt/returnn",
    "RASR_ROOT": "/opt/rasr",
    "RASR_ARCH": "linux-x86_64",
    "SCTK_PATH": "/opt/sctk/bin",
    "G2P_PATH": "/opt/g2p/g2p.py",
    "G2P_PYTHON": "/usr/bin/python3",
    "SUBWORD_NMT_PATH": "/opt/subword-nmt",
    "WARNING_ABSPATH": False,
    "WARNING_NO_FUNCTION_CALLED": False,
    "MAIL_ADDRESS": None,
}


def prepare(folder, recipes):
    """Some ids depend on the setup folder, so both managers get the same one."""
    (folder / "recipe").symlink_to(recipes)
    (folder / "settings.py").write_text("".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items()))


def environment_with(package_root):
    """Without compiled files, most of the time would go into compiling recipes."""
    path = os.pathsep.join([str(package_root), *filter(None, [os.environ.get("PYTHONPATH")])])
    return os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}


def build(package_root, folder, names):
    """For each of these graphs: each job's inputs, and CPU times."""
    graphs = [" ".join(f"i6_experiments.{config}" for config in GRAPHS[name]) for name in names]
    program = [sys.executable, HERE / "build_graphs.py", *graphs]
    result = subprocess.run(program, cwd=folder, env=environment_with(package_root), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-5000:]
    return list(map(json.loads, result.stdout.splitlines()))
