"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

OURS = ("setups", "recipe", "jobs", "sisyphus", "runtime")
MAY_IMPORT = {
    "setups": ("setups", "recipe", "jobs", "runtime.specs", "sisyphus"),
    "recipe": ("recipe", "jobs", "runtime.specs", "sisyphus"),
    "jobs": ("jobs", "sisyphus", "runtime.specs"),
    "sisyphus": ("sisyphus",),
    "runtime": ("runtime",),
    "runtime/specs": ("runtime.specs", "runtime.errors"),
}
STANDARD_LIBRARY_ONLY = ("jobs", "runtime/specs")


def imports_of(folder):
    for file in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(folder):
    allowed = tuple(f"{name}." for name in MAY_IMPORT[folder])
    ours = [(file, name) for file, name in imports_of(folder) if name.split(".")[0] in OURS]
    assert [(file, name) for file, name in ours if not f"{name}.".startswith(allowed)] == []


@pytest.mark.parametrize("folder", STANDARD_LIBRARY_ONLY)
def test_jobs_and_specs_need_no_library(folder):
    assert {name.split(".")[0] for _, name in imports_of(folder)} - {*sys.stdlib_module_names, *OURS} == set()


def test_the_manager_knows_nothing_of_torch():
    assert {name.split(".")[0] for _, name in imports_of("sisyphus")} & {"torch", "numba", "numpy"} == set()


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
