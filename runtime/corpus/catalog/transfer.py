"""One HTTP download, which outlives broken connections and the end of its process."""

import hashlib
import http.client
import logging
import os
import re
import ssl
import time
import urllib.error
import urllib.request
from http import HTTPStatus
from pathlib import Path

from runtime.progress import with_progress

TIMEOUT_SECONDS = 30
#: Seconds before each further try. They start anew whenever a try has got further than all before it.
PAUSES: tuple[float, ...] = (1, 2, 5, 15, 30, 60)

_PASSING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}

log = logging.getLogger(__name__)


class Transfer:
    """Beside the target lie the bytes so far, and the length and the ETag or date of the file that they are of."""

    def __init__(self, url: str, target: Path) -> None:
        self._url = url
        self._target = target
        self._partial = target.with_name(f".{target.name}.download")
        self._version = target.with_name(f".{target.name}.version")
        self._has_answered = self.size > 0
        self._resumes = True

    @property
    def size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def complete(self) -> None:
        """Raises the last error if the server cannot be made to give the rest."""
        self._target.parent.mkdir(parents=True, exist_ok=True)
        furthest, failures = self.size, 0
        while True:
            try:
                return self._fetch_rest()
            except (OSError, http.client.HTTPException) as error:
                if self.size > furthest:
                    furthest, failures = self.size, 0
                if failures == len(PAUSES) or not self._may_pass(error):
                    if not self._version.exists():
                        self.discard()
                    raise
                log.warning("After %d bytes: %s. Trying again in %g s.", self.size, error, PAUSES[failures])
                time.sleep(PAUSES[failures])
                failures += 1

    def md5(self) -> str:
        with open(self._partial, "rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()

    def deliver(self) -> None:
        os.replace(self._partial, self._target)
        self.discard()

    def discard(self) -> None:
        self._partial.unlink(missing_ok=True)
        self._version.unlink(missing_ok=True)

    def _fetch_rest(self) -> None:
        offset = self.size if self._version.exists() and self._resumes else 0
        length, _, validator = (self._version.read_text() if offset else "").partition(" ")
        if offset and str(offset) == length:
            return
        # If the file has changed since, or the server knows no ranges, it answers with the whole file.
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if validator:
            headers["If-Range"] = validator
        request = urllib.request.Request(self._url, headers=headers)
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            self._has_answered = True
            if reply.status != HTTPStatus.PARTIAL_CONTENT:
                self._begin_anew(reply, asked_for_rest=bool(offset))
            elif not re.fullmatch(rf"bytes {offset}-\d+/{length}", reply.headers["Content-Range"] or ""):
                self.discard()
                raise ConnectionError("the server has sent a part of another file")
            with open(self._partial, "ab") as file:
                blocks = iter(lambda: reply.read1(1 << 20), b"")
                for block in with_progress(blocks, "bytes", reply.length, size=len):
                    file.write(block)
                os.fsync(file.fileno())
            if reply.length:  # reading in pieces does not raise when the server hangs up early
                raise ConnectionError(f"the connection closed {reply.length:,} bytes before the end")

    def _begin_anew(self, reply: http.client.HTTPResponse, asked_for_rest: bool) -> None:
        etag = reply.headers.get("ETag", "")
        validator = etag if etag.startswith('"') else reply.headers.get("Last-Modified", "")  # not a weak ETag
        version = f"{reply.length} {validator}"
        if asked_for_rest and version == self._version.read_text():
            self._resumes = False
        self.discard()
        if self._resumes and reply.length:
            self._version.write_text(version)

    def _may_pass(self, error: Exception) -> bool:
        """Not a missing file or a full disk, nor a machine that has never had an answer, and so is offline."""
        if isinstance(error, urllib.error.HTTPError):
            return error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code in _PASSING
        if isinstance(error, urllib.error.URLError):
            return self._has_answered
        return isinstance(error, (ConnectionError, TimeoutError, ssl.SSLError, http.client.HTTPException))
