"""Opt-in: see docs/from-sisyphus.md for the folders that RWTH_SISYPHUS and RWTH_RECIPES name."""

import os
import sys
from pathlib import Path

import pytest


def checkout(variable):
    return Path(os.environ.get(variable) or pytest.skip(f"set {variable} to a folder")).resolve()


@pytest.fixture
def rwth_root():
    return checkout("RWTH_SISYPHUS")


@pytest.fixture
def rwth_sis(setup, rwth_root):
    setup.write("settings.py")  # it cannot load settings that import an engine at the top
    return [sys.executable, str(rwth_root / "sis")]


@pytest.fixture
def recipes():
    return checkout("RWTH_RECIPES")


@pytest.fixture
def i6_core(recipes):
    return recipes / "i6_core"


@pytest.fixture
def i6_experiments(recipes):
    return recipes / "i6_experiments"
