"""The HTTP service: audio in, N-best JSON out."""

import io
import logging
import signal
import socket
import threading
from typing import Any

import flask
import numpy as np
import soundfile
import soxr
from werkzeug import exceptions
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from runtime.deploy.batcher import Batcher
from runtime.deploy.transcriber import Result, Transcriber
from runtime.errors import DataError, MeropeError
from runtime.longform.transcribing import require_finite
from runtime.specs.configs.tools import Service

log = logging.getLogger(__name__)

MAX_SAMPLE_RATE, MAX_CHANNELS = 192_000, 8  # with the duration, they bound what a small compressed file unpacks to
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]


def serve(transcriber: Transcriber, service: Service) -> None:
    """Until an interrupt or the signal TERM."""
    transcriber([np.zeros(transcriber.sample_rate, np.float32)])  # a fault shows now, and kernels are compiled
    server = open_server(transcriber, service)
    host = f"[{service.host}]" if ":" in service.host else service.host
    if host not in _LOOPBACK_NAMES:
        log.warning("Anybody who can reach %s can use this service: it has no authentication.", host)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Listening on http://{host}:{server.port}", flush=True)
    server.serve_forever()


def open_server(transcriber: Transcriber, service: Service) -> BaseWSGIServer:
    family = socket.AF_INET6 if ":" in service.host else socket.AF_INET
    try:
        listener = socket.create_server((service.host, service.port), family=family)
    except OSError as error:
        raise MeropeError(f"Cannot listen on {service.host}, port {service.port}: {error.strerror}") from None
    with listener:  # the server takes a duplicate
        app = create_app(transcriber, service)
        return make_server(service.host, 0, app, threaded=True, request_handler=_Handler, fd=listener.fileno())


class _Handler(WSGIRequestHandler):
    timeout = 30  # seconds for which a client may say nothing

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        log.info("%r: %s", self.requestline, code)


def create_app(transcriber: Transcriber, service: Service) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = service.max_bytes + 1  # a chunked body is cut off there without a word
    if service.host in _LOOPBACK_NAMES[:2]:  # or a web page could reach it under a name of its own
        app.config["TRUSTED_HOSTS"] = _LOOPBACK_NAMES
    batcher, places = Batcher(transcriber), threading.BoundedSemaphore(service.max_requests)

    @app.get("/")
    def describe() -> dict[str, Any]:
        limits = {key: getattr(service, key) for key in ("max_bytes", "max_seconds", "max_requests")}
        limits |= {"max_sample_rate": MAX_SAMPLE_RATE, "max_channels": MAX_CHANNELS}
        return {"usage": "POST an audio file to /transcribe", "sample_rate": transcriber.sample_rate, "limits": limits}

    @app.post("/")
    @app.post("/transcribe")
    def transcribe() -> Result:
        if not places.acquire(blocking=False):
            raise exceptions.TooManyRequests(
                f"{service.max_requests} requests are under way. Try again.", retry_after=1
            )
        try:
            size = _nbest_size()
            samples = _decode(_upload(service.max_bytes), transcriber.sample_rate, service.max_seconds)
            result = batcher.submit(samples).result()
            return {**result, "nbest": result["nbest"][:size]}
        finally:
            places.release()

    app.register_error_handler(exceptions.HTTPException, _as_json)
    return app


def _as_json(error: exceptions.HTTPException) -> flask.Response:
    cause = getattr(error, "original_exception", None)
    response = flask.jsonify(error=str(cause) if isinstance(cause, MeropeError) else error.description)
    response.status_code = error.code or 500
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


def _upload(max_bytes: int) -> bytes:
    """The body itself, or the one file of a form."""
    too_large = exceptions.RequestEntityTooLarge(f"A request may have {max_bytes:,} bytes. Cut or compress the audio.")
    try:
        if flask.request.mimetype != "multipart/form-data":
            data = flask.request.get_data()
        elif len(files := list(flask.request.files.items(multi=True))) == 1:
            data = files[0][1].read()
        else:
            raise exceptions.BadRequest(f"A form must hold one file, and this holds {len(files)}.")
    except exceptions.RequestEntityTooLarge:
        raise too_large from None
    if len(data) > max_bytes:
        raise too_large
    if not data:
        raise exceptions.BadRequest("The request holds no audio. Send a file, as in curl --data-binary @speech.wav.")
    return data


def _decode(data: bytes, sample_rate: int, max_seconds: float) -> np.ndarray:
    """Mono samples at `sample_rate`. No more than the limit is ever unpacked, whatever the header says."""
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            if file.samplerate > MAX_SAMPLE_RATE or file.channels > MAX_CHANNELS:
                limits = f"{MAX_CHANNELS} channels at {MAX_SAMPLE_RATE} Hz"
                raise exceptions.UnprocessableEntity(f"Audio may have at most {limits}.")
            rate, most = file.samplerate, int(max_seconds * file.samplerate)
            frames = file.read(most + 1, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        message = f"This is damaged, or not WAV, FLAC, Ogg, MP3 or SPHERE: {error.error_string}"
        raise exceptions.UnsupportedMediaType(message) from None
    if len(frames) > most:
        raise exceptions.RequestEntityTooLarge(f"Audio may last {max_seconds:g} seconds. Cut it into parts.")
    if not len(frames):
        raise exceptions.UnprocessableEntity("The audio has no samples.")
    try:
        samples = require_finite(frames, "The audio").mean(axis=1)
    except DataError as error:
        raise exceptions.UnprocessableEntity(f"{error}.") from None
    return samples if rate == sample_rate else soxr.resample(samples, rate, sample_rate)
