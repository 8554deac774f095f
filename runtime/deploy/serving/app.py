"""The routes: audio in, transcripts out."""

import logging
import signal
from collections.abc import Sequence
from typing import Any

import flask
import numpy as np
from werkzeug import exceptions
from werkzeug.serving import BaseWSGIServer

from runtime.deploy.serving import openai_api
from runtime.deploy.serving.batcher import Batcher
from runtime.deploy.serving.connections import listen
from runtime.deploy.serving.uploads import MAX_CHANNELS, MAX_SAMPLE_RATE, Admission
from runtime.errors import MeropeError
from runtime.formats.audio_decoder import Samples
from runtime.longform.transcribing import PieceRecognizer, transcribe
from runtime.longform.transcript import Recognition
from runtime.specs import Windows
from runtime.specs._base import field_values
from runtime.specs.configs.tools import Service

log = logging.getLogger(__name__)

_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]


def serve(recognizer: PieceRecognizer, service: Service, windows: Windows | None = None) -> None:
    """Until an interrupt or the signal TERM."""
    # A fault shows now, and kernels are compiled.
    transcribe(recognizer, [np.zeros(recognizer.sample_rate, np.float32)], windows or Windows())
    server = open_server(recognizer, service, windows)
    host = f"[{service.host}]" if ":" in service.host else service.host
    if host not in _LOOPBACK_NAMES:
        log.warning("Anybody who can reach %s can use this service: it has no authentication.", host)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Listening on http://{host}:{server.port}", flush=True)
    server.serve_forever()


def open_server(recognizer: PieceRecognizer, service: Service, windows: Windows | None = None) -> BaseWSGIServer:
    return listen(create_app(recognizer, service, windows), service)


class _Shared:
    """A recognizer for many threads. Pieces that arrive while the model is busy form its next batch."""

    def __init__(self, recognizer: PieceRecognizer) -> None:
        self.sample_rate = recognizer.sample_rate
        self.max_seconds, self.trained_seconds = recognizer.max_seconds, recognizer.trained_seconds

        def work(items: Sequence[tuple[Samples, bool]]) -> list[Recognition]:
            return recognizer.recognize([samples for samples, _ in items], any(timed for _, timed in items))

        self._batcher = Batcher(work)

    def recognize(self, pieces: Sequence[Samples], timed: bool) -> list[Recognition]:
        futures = [self._batcher.submit((samples, timed)) for samples in pieces]
        return [future.result() for future in futures]


def create_app(recognizer: PieceRecognizer, service: Service, windows: Windows | None = None) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = service.max_bytes + 1  # a chunked body is cut off there without a word
    if service.host in _LOOPBACK_NAMES[:2]:  # or a web page could reach it under a name of its own
        app.config["TRUSTED_HOSTS"] = _LOOPBACK_NAMES
    shared, admission, windows = _Shared(recognizer), Admission(service, recognizer.sample_rate), windows or Windows()

    @app.get("/")
    def describe() -> dict[str, Any]:
        limits = {key: value for key, value in field_values(service).items() if key.startswith("max_")}
        limits |= {"max_sample_rate": MAX_SAMPLE_RATE, "max_channels": MAX_CHANNELS}
        return {"usage": "POST an audio file to /transcribe", "sample_rate": recognizer.sample_rate, "limits": limits}

    @app.post("/")
    @app.post("/transcribe")
    def with_nbest() -> dict[str, Any]:
        size = _nbest_size()
        with admission.admit(lambda _: None) as upload:
            result = transcribe(shared, upload.blocks, windows, timed=False).as_dict()
        return {"text": result["text"], "duration": result["duration"], "nbest": result["nbest"][:size]}

    @app.post(f"{openai_api.PREFIX}audio/transcriptions")
    def as_openai_does() -> flask.Response:
        with admission.admit(openai_api.read_options) as (blocks, options):
            return openai_api.answer(transcribe(shared, blocks, windows, options.needs_times), options)

    @app.get(f"{openai_api.PREFIX}models")
    def models() -> dict[str, Any]:
        return openai_api.MODELS

    app.register_error_handler(exceptions.HTTPException, _as_json)
    return app


def _as_json(error: exceptions.HTTPException) -> flask.Response:
    cause, status = getattr(error, "original_exception", None), error.code or 500
    message = str(cause) if isinstance(cause, MeropeError) else error.description
    is_openai = flask.request.path.startswith(openai_api.PREFIX)
    response = flask.jsonify(error=openai_api.error_body(message, status) if is_openai else message)
    response.status_code = status
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _nbest_size() -> int | None:
    options = flask.request.args
    if unknown := options.keys() - {"nbest"}:
        raise exceptions.BadRequest(f"There is no parameter {min(unknown)!r}. The only one is nbest.")
    if not options:
        return None
    if (size := options.get("nbest", 0, type=int)) < 1:
        raise exceptions.BadRequest(f"nbest must be a whole number from 1, not {options['nbest']!r}.")
    return size
