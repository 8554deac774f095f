"""Opt-in: RWTH_RETURNN, RWTH_MINI_RETURNN, RWTH_I6_CORE, RWTH_I6_MODELS and RWTH_I6_EXPERIMENTS name checkouts.

Their requirements must be installed or on PYTHONPATH, and RETURNN itself must not.
"""

import os
import subprocess
import sys

import pytest

from tests.test_sisyphus.test_against_rwth.conftest import checkout


@pytest.fixture(scope="session")
def returnn():
    return checkout("RWTH_RETURNN")


@pytest.fixture(scope="session")
def python(returnn):
    """Runs Python, by default with RETURNN installed, and returns what it printed."""

    def python(*arguments, cwd, installed=returnn):
        path = os.pathsep.join(filter(None, [installed and str(installed), os.environ.get("PYTHONPATH")]))
        command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": path}
        result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-5000:]
        return result.stdout

    return python
