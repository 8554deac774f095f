"""Fetching the archive of a public corpus."""

import http.client
import logging
import shutil
import urllib.request
from pathlib import Path

from runtime.errors import MeropeError
from runtime.formats.atomic import atomic_path

TIMEOUT_SECONDS = 30

log = logging.getLogger(__name__)


def download(url: str, target: Path, *, setting: str) -> None:
    """Fetch `url`, unless an earlier run has. `setting` is where users can name a local copy instead."""
    if target.exists():
        return
    log.info("Downloading %s", url)
    try:
        with atomic_path(target) as partial:
            _fetch(url, partial)
    except (OSError, http.client.HTTPException) as error:
        raise MeropeError(
            f"Could not download {url} ({getattr(error, 'reason', error)}). Fetch it on a machine that has internet "
            f'access, then name your copy in settings.py ({setting} = "...") '
            f"or in the environment (SIS_{setting}=...), and start the manager with --retry."
        ) from error


def check_exists(source: Path, *, setting: str) -> None:
    if not source.exists():
        raise MeropeError(f"{source} does not exist. Correct the setting {setting}, or SIS_{setting} if that is set.")


def _fetch(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, open(target, "wb") as file:
        shutil.copyfileobj(response, file)
        if response.length:  # reading in pieces does not raise when the server hangs up early
            raise ConnectionError(f"the connection closed {response.length:,} bytes before the end")
