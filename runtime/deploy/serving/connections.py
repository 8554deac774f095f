"""Listening, and keeping slow clients from holding on to the server."""

import contextlib
import io
import logging
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from runtime.errors import MeropeError
from runtime.specs.configs.tools import Service

log = logging.getLogger(__name__)

ENVIRON_KEY = "merope.connection"

_SILENT_SECONDS = 30  # for which a client may say nothing, or take nothing
_MOST_HEADER_BYTES = 1 << 17
_LARGEST_READ = 1 << 18
_FEWEST_PENDING = 128


class Connection(io.RawIOBase):
    """What a client sends, until its time is up. It is pending while the server waits for the client."""

    def __init__(self, client: socket.socket, seconds: float, pending: "_Pending") -> None:
        self._socket, self._deadline, self._pending = client, time.monotonic() + seconds, pending
        self.is_late = False
        self.header_bytes_left: float = _MOST_HEADER_BYTES
        pending.add(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.header_bytes_left <= 0:
            raise ConnectionAbortedError("The headers are too long")
        count, seconds = 0, min(self._deadline - time.monotonic(), _SILENT_SECONDS)
        try:
            if seconds <= 0 or self.is_late:
                raise TimeoutError
            self._socket.settimeout(seconds)
            count = self._socket.recv_into(buffer)
        except TimeoutError:
            self.is_late = True
        finally:
            self._socket.settimeout(_SILENT_SECONDS)
        if self.is_late:
            raise TimeoutError("The client was too slow")
        self.header_bytes_left -= count
        return count

    def give_up(self) -> None:
        """From another thread. The client can still be told."""
        self.is_late = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)

    @contextlib.contextmanager
    def being_served(self) -> Iterator[None]:
        self._pending.discard(self)
        try:
            yield
        finally:
            self._pending.add(self)

    def close(self) -> None:
        self._pending.discard(self)
        super().close()


class _Pending:
    """When there are too many, the oldest makes room, so that a new client always gets in."""

    def __init__(self, limit: int) -> None:
        self._limit, self._lock = limit, threading.RLock()
        self._connections: dict[Connection, None] = {}  # the oldest first

    def add(self, connection: Connection) -> None:
        with self._lock:
            self._connections[connection] = None
            if len(self._connections) > self._limit:
                oldest = next(iter(self._connections))
                self.discard(oldest)
                oldest.give_up()

    def discard(self, connection: Connection) -> None:
        with self._lock:
            self._connections.pop(connection, None)


class _Reader(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        """werkzeug discards the rest of a refused upload in pieces of 10 MB."""
        return super().read(_LARGEST_READ if size is None or size < 0 else min(size, _LARGEST_READ))


def listen(app: Any, service: Service) -> BaseWSGIServer:
    """Each request of `app` finds its `Connection` under ENVIRON_KEY."""
    pending = _Pending(max(_FEWEST_PENDING, 2 * service.max_requests))

    class Handler(WSGIRequestHandler):
        timeout = _SILENT_SECONDS

        def setup(self) -> None:
            super().setup()
            self.rfile.close()
            self._incoming = Connection(self.connection, service.max_upload_seconds, pending)
            self.rfile = _Reader(self._incoming)

        def make_environ(self) -> Any:
            self._incoming.header_bytes_left = float("inf")
            return {**super().make_environ(), ENVIRON_KEY: self._incoming}

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            log.info("%r: %s", self.requestline, code)

    family = socket.AF_INET6 if ":" in service.host else socket.AF_INET
    try:
        listener = socket.create_server((service.host, service.port), family=family)
    except OSError as error:
        raise MeropeError(f"Cannot listen on {service.host}, port {service.port}: {error.strerror}") from None
    with listener:  # the server takes a duplicate
        return make_server(service.host, 0, app, threaded=True, request_handler=Handler, fd=listener.fileno())
