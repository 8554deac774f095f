"""The Triton kernels without a GPU. Triton decides on import whether it interprets, so each mode needs a process."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, missing


def run(*arguments, **environment):
    if not importlib.util.find_spec("triton"):
        (missing if sys.platform == "linux" else pytest.skip)("needs Triton")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MEROPE_KERNELS": "triton"} | environment
    done = subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernels_pass_their_tests_in_the_interpreter():
    selection = Path(__file__).parent, "-k", "[interpreter", "-p", "no:cacheprovider"
    assert re.search(r"\d\d passed", run("pytest", "-q", *selection, TRITON_INTERPRET="1"))


def test_every_kernel_compiles_for_sm_80_and_sm_90(tmp_path):
    printed = run(f"{__package__}.compile_kernels", TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    launched = {
        f"{path.parent.name}.{name}"
        for path in ROOT.glob("runtime/kernels/*/gpu.py")
        for name in re.findall(r"launch\w*\((_\w+)", path.read_text())
    }
    assert len(launched) >= 12
    assert set(printed.splitlines()) == {f"{kernel} {target}" for kernel in launched for target in ("sm_80", "sm_90a")}
