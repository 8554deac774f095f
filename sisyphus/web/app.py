"""The routes, and who may use them.

The page and its scripts hold no data. The scripts get the token from the address, and send it as a header with each
request for some. There is no cookie, since a browser would send it to every other port of this machine too.
"""

import hmac
import logging
import os
import select
from collections.abc import Callable
from typing import Any

import flask
from werkzeug.exceptions import Forbidden, HTTPException, MethodNotAllowed, NotFound, Unauthorized
from werkzeug.serving import WSGIRequestHandler, make_server

from sisyphus import global_settings as gs
from sisyphus.errors import describe
from sisyphus.web import details, outputs
from sisyphus.web.excerpts import read_excerpt
from sisyphus.web.files import JobFiles, NotServed
from sisyphus.web.listener import ADDRESS, Listener
from sisyphus.web.snapshot import Observer
from sisyphus.web.training import curves

_NOTHING_ELSE = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": (
        f"{_NOTHING_ELSE}; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
#: For a job's file, such as a report: it has an origin of its own, runs no script and loads nothing.
_FILE_POLICY = f"{_NOTHING_ELSE}; sandbox; style-src 'unsafe-inline'; img-src data:; media-src data:"
#: Files that the browser shows. It saves all others.
_SHOWN_TYPES = {".html": "text/html", ".jpg": "image/jpeg", ".png": "image/png", ".svg": "image/svg+xml"}


def serve(
    listener: Listener, observer: Observer, until: Callable[[], bool], on_poll: Callable[[], None] = lambda: None
) -> None:
    """`until` is asked every few seconds, and before each request, which then stays at the socket for a successor.

    `on_poll` is called whenever an open page gets its news.
    """
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # it would log the address with the token
    app = _create_app(listener.token, observer, on_poll)
    server = make_server(ADDRESS, 0, app, threaded=True, request_handler=_Handler, fd=listener.socket.fileno())
    server.timeout = 0
    with server:
        while True:
            has_request, _, _ = select.select([server], [], [], max(1, gs.WAIT_PERIOD_BETWEEN_CHECKS))
            if until():
                return
            if has_request:
                server.handle_request()


class _Handler(WSGIRequestHandler):
    timeout = 60  # seconds for which a silent client keeps its thread


def _create_app(token: str, observer: Observer, on_poll: Callable[[], None]) -> flask.Flask:
    app = flask.Flask(__name__)
    app.config["TRUSTED_HOSTS"] = [ADDRESS, "localhost"]  # on any port, since a tunnel may have another
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.after_request(_add_headers)
    app.register_error_handler(Exception, _error_response)
    request = flask.request

    def file_key(job_id: str, name: str) -> str:
        """Opens one file. It can stand in a link, where no header can be set."""
        return hmac.new(token.encode(), ascii((job_id, name)).encode(), "sha256").hexdigest()

    def job_id() -> str:
        return observer.latest().row(request.args["job"]).id

    def has_token() -> bool:
        return _equal(
            request.args.get("token") or request.headers.get("Authorization", "").removeprefix("Bearer "), token
        )

    @app.before_request
    def admit() -> None:
        if request.method not in ("GET", "HEAD"):
            raise MethodNotAllowed(["GET", "HEAD"], "The view only reads.")
        if request.endpoint == "file":
            is_admitted = _equal(request.args.get("key", ""), file_key(request.args["job"], request.args["name"]))
        else:
            is_admitted = request.endpoint in ("page", "static", None) or has_token()
        if not is_admitted:
            raise Unauthorized("Open the whole address that `sis web` has printed, with its token.")

    @app.get("/")
    def page() -> tuple[flask.Response, int]:
        """A refusal has the page too: after a reload or from a bookmark, its scripts still know the token."""
        return flask.send_file("static/index.html", conditional=False), 200 if has_token() else 401

    @app.get("/api/setup")
    def setup() -> dict[str, Any]:
        status = observer.status(request.args.get("known"))
        on_poll()
        return status

    @app.get("/api/outputs")
    def registered_outputs() -> dict[str, Any]:
        return outputs.registered(observer.latest(), request.args.get("q", ""), file_key)

    @app.get("/api/job")
    def job() -> dict[str, Any]:
        snapshot = observer.latest()
        row = snapshot.row(request.args["job"])
        return details.summary(row, is_stray=row in snapshot.overview.strays)

    @app.get("/api/arguments")
    def arguments() -> dict[str, Any]:
        return details.arguments(job_id())

    @app.get("/api/why")
    def why() -> dict[str, Any]:
        return {"lines": details.why(job_id(), observer.latest().overview)}

    @app.get("/api/curves")
    def job_curves() -> dict[str, Any]:
        return curves(JobFiles(job_id()))

    @app.get("/api/folder")
    def folder() -> dict[str, Any]:
        return outputs.listing(job_id(), request.args["name"], file_key)

    @app.get("/api/stamp")
    def stamp() -> dict[str, Any]:
        return {"stamp": JobFiles(job_id()).stamp(request.args["name"])}

    @app.get("/api/text")
    def text() -> dict[str, Any]:
        name, start, end = request.args["name"], request.args.get("start", type=int), request.args.get("end", type=int)
        return vars(read_excerpt(JobFiles(job_id()), name, start, end)) | {"key": file_key(job_id(), name)}

    @app.get("/api/file")
    def file() -> flask.Response:
        return _file_response(JobFiles(job_id()), request.args["name"])

    return app


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _file_response(files: JobFiles, name: str) -> flask.Response:
    shown_as = _SHOWN_TYPES.get(os.path.splitext(name)[1].lower())
    response = flask.Response(files.blocks(name), mimetype=shown_as or "application/octet-stream")
    saved_as = "".join(c if c.isascii() and c.isprintable() else "_" for c in os.path.basename(name))
    response.headers.set("Content-Disposition", "inline" if shown_as else "attachment", filename=saved_as)
    response.headers["Content-Security-Policy"] = _FILE_POLICY
    return response


def _add_headers(response: flask.Response) -> flask.Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Cache-Control"] = "no-store"
    return response


def _error_response(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, (NotServed, PermissionError)):
        error = Forbidden(str(error))
    elif isinstance(error, (FileNotFoundError, NotADirectoryError)):
        error = NotFound(str(error))
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    return {"error": describe(error, gs.BASE_DIR)}, 500
