"""Questions to `sis needs`, which answers from the setup's code as it is now, whatever this process has imported."""

import json
import os
import subprocess
import sys
from typing import Any

from sisyphus import global_settings as gs

_SIS = [sys.executable, os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "__main__.py")]


class NoAnswer(Exception):
    """The text is the end of what the command printed."""


def ask_sis(*words: str, setup: str | None = None) -> Any:
    done = subprocess.run(
        [*_SIS, "needs", *words], cwd=setup or gs.BASE_DIR, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode or not done.stdout:
        lines = os.fsdecode(done.stderr).splitlines()[-20:] or [f"It ended with status {done.returncode}."]
        raise NoAnswer("\n".join(lines).replace("sis: ", "", 1))
    return json.loads(done.stdout)
