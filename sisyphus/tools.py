"""Helpers for recipes."""

import functools as functools  # some of RWTH's recipes import it from here
import subprocess
import sys
from collections.abc import Container
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.delayed_ops import try_get
from sisyphus.walks import extract_paths

__all__ = ["extract_paths", "sh", "sis_hash", "try_get"]


def sis_hash(obj: Any) -> str:
    """The hash of a value, as in a job's id."""
    return gs.SIS_HASH(obj)


def sh(
    command: str,
    capture_output: bool = False,
    pipefail: bool = True,
    executable: str | None = None,
    except_return_codes: Container[int] = (0,),
    sis_quiet: bool = False,
    sis_replace: dict[str, Any] | None = None,
    include_stderr: bool = False,
    **fields: Any,
) -> Any:
    """Run a shell command after formatting it with `fields`. Returns its output if `capture_output` is set.

    An exit status other than 0 raises an error, unless it is among `except_return_codes`.
    """
    command = command.format(**(sis_replace or {}) | fields)
    if not sis_quiet:
        print(f"Run in shell: {command}", file=sys.stderr, flush=True)
    options = ["-ueo", "pipefail"] if pipefail else []
    done = subprocess.run(
        [executable or "bash", *options, "-c", command],
        stdout=subprocess.PIPE if capture_output else None,
        stderr=subprocess.STDOUT if include_stderr else None,
        text=True,
    )
    if done.returncode != 0 and done.returncode not in except_return_codes:
        raise subprocess.CalledProcessError(done.returncode, command, done.stdout)
    return done.stdout
