"""Opt-in: RWTH_SISYPHUS, RWTH_I6_CORE and RWTH_I6_EXPERIMENTS name checkouts. Install their requirements too."""

import os
import sys
from pathlib import Path

import pytest


def checkout(variable):
    return Path(os.environ.get(variable) or pytest.skip(f"set {variable} to the folder of a checkout")).resolve()


@pytest.fixture
def rwth_sis(setup):
    setup.write("settings.py")  # it cannot load settings that import an engine at the top
    return [sys.executable, str(checkout("RWTH_SISYPHUS") / "sis")]


@pytest.fixture
def i6_core():
    return checkout("RWTH_I6_CORE")


@pytest.fixture
def i6_experiments():
    return checkout("RWTH_I6_EXPERIMENTS")
