"""Questions to `sis needs`, which answers from the setup's code as it is now, whatever this process has imported."""

import json
import os
import subprocess
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.machine import THIS_SIS


class AskFailed(Exception):
    """The text is the end of what the command printed."""


def ask_sis(*words: str, setup: str | None = None) -> Any:
    done = subprocess.run(
        [*THIS_SIS, "needs", *words], cwd=setup or gs.BASE_DIR, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode or not done.stdout:
        lines = os.fsdecode(done.stderr).splitlines()[-20:] or [f"It ended with status {done.returncode}."]
        raise AskFailed("\n".join(lines).replace("sis: ", "", 1))
    return json.loads(done.stdout)
