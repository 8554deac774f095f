"""`hash_cases/` holds values and jobs with the hashes that RWTH's Sisyphus gave them."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT


def test_every_recorded_hash_matches():
    check = Path(__file__).parent / "hash_cases" / "check.py"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run([sys.executable, check], env=environment, capture_output=True, text=True)
    assert result.stdout == "82 of 82 hashes match\n", result.stderr
