import subprocess
import sys

import pytest

from jobs import _launcher
from sisyphus import gs


@pytest.mark.parametrize("is_installed", [True, False])
def test_the_runtime_imports_the_setups_recipe_and_not_the_checkouts(tmp_path, monkeypatch, is_installed):
    setup = tmp_path / "setup"
    (setup / "recipe").mkdir(parents=True)
    (setup / "recipe/mine.py").write_text("print('mine')")
    if not is_installed:
        (setup / "recipe/__init__.py").touch()
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
        monkeypatch.setattr(gs, "RUNTIME_PYTHON", str(tmp_path / "bare/bin/python"), raising=False)
    monkeypatch.setattr(gs, "BASE_DIR", str(setup))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)

    code = f"import runtime, sys; sys.path += {_launcher.import_paths()}; import recipe.mine"
    printed = subprocess.check_output([_launcher.interpreter(), "-c", code], env=_launcher.environment(1), text=True)
    assert printed == "mine\n"
