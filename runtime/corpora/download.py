"""Fetching the archive of a public corpus."""

import http.client
import shutil
import urllib.request
from pathlib import Path

from runtime.errors import MeropeError
from runtime.formats.atomic import atomic_path

TIMEOUT_SECONDS = 30


def download(url: str, target: Path, *, setting: str) -> None:
    """Fetch `url`, unless an earlier run has. `setting` is where users can name a local copy instead."""
    if target.exists():
        return
    print(f"Downloading {url}", flush=True)
    try:
        with atomic_path(target) as partial:
            _fetch(url, partial)
    except (OSError, http.client.HTTPException) as error:
        raise MeropeError(
            f"Could not download {url} ({getattr(error, 'reason', error)}). Fetch it on a machine that has internet "
            f"access, then name the archive or its unpacked folder in settings.py ({setting} = \"...\") "
            f"or in the environment (SIS_{setting}=...), and start the manager again."
        ) from error


def _fetch(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, open(target, "wb") as file:
        shutil.copyfileobj(response, file)
        if response.length:  # reading in pieces does not raise when the server hangs up early
            raise ConnectionError(f"the connection closed {response.length:,} bytes before the end")
