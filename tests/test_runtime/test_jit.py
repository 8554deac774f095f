import os
import subprocess
import sys

import pytest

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
