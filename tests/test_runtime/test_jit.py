import os
import subprocess
import sys

import pytest

import runtime.jit
from tests.support import ROOT

CALLER = """
import sys
import numpy as np
from callee import offset
from runtime.jit import jit

@jit
def shifted(x):
    return x + offset()

result = shifted(np.dtype(sys.argv[1]).type(1.5))
print(result, "cached" if shifted.stats.cache_hits else "compiled", "torch" in sys.modules)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    write_callee(tmp_path, 1)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}

    def start(dtype):
        command = [sys.executable, "-B", tmp_path / "caller.py", dtype]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def write_callee(folder, offset):
    (folder / "callee.py").write_text(f"from runtime.jit import jit\n@jit\ndef offset():\n    return {offset}\n")


def printed(*processes):
    return [process.communicate(timeout=300)[0].strip() for process in processes]


def test_variants_compiled_at_once_are_all_kept_and_no_torch_is_imported(start):
    assert printed(start("int64"), start("float64")) == ["2 compiled False", "2.5 compiled False"]
    assert printed(start("int64"), start("float64")) == ["2 cached False", "2.5 cached False"]


def test_a_damaged_file_or_an_edited_callee_is_compiled_again(start, tmp_path):
    printed(start("int64"))
    for path in tmp_path.glob("cache/*/*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert printed(start("int64")) == ["2 compiled False"]
    write_callee(tmp_path, 5)
    assert printed(start("int64")) == ["6 compiled False"]


def test_a_terminal_is_told_once_of_a_compilation(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    runtime.jit._announce_compilation.cache_clear()
    files = runtime.jit._VariantFiles(tmp_path, runtime.jit._reachable)
    files.save("known", 1)
    with caplog.at_level("INFO", "runtime.jit"):
        assert files.load("known") == 1 and not caplog.text
        assert files.load("new") is None and files.load("another") is None
    assert caplog.text.count("Compiling with numba") == 1
