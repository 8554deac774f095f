"""The rules of docs/architecture.md that import-linter cannot hold. Its contracts are in pyproject.toml."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

OURS = ("setups", "recipe", "jobs", "sisyphus", "runtime")
STANDARD_LIBRARY_ONLY = ("jobs", "runtime/specs")


def imports_of(folder):
    for file in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("folder", STANDARD_LIBRARY_ONLY)
def test_jobs_and_specs_need_no_library(folder):
    assert {name.split(".")[0] for _, name in imports_of(folder)} - {*sys.stdlib_module_names, *OURS} == set()


def test_recipes_define_no_job():
    for file in [*(ROOT / "recipe").rglob("*.py"), *(ROOT / "setups").rglob("*.py")]:
        classes = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ClassDef)]
        assert not [node.name for node in classes if any("Job" in ast.unparse(base) for base in node.bases)], file


def test_building_every_shipped_graph_imports_no_numerical_library():
    script = """
import importlib, pkgutil, sys, setups
for module in pkgutil.iter_modules(setups.__path__):
    importlib.import_module(f"setups.{module.name}").py()
print(sorted({"torch", "numba", "numpy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"
